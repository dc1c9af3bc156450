"""Erases sessions that are already hidden, by asking each concept to forget them.

Every step can be repeated and is committed with the receipt so far, so a job that is killed goes on where it was.
"""

from collections.abc import Mapping, Sequence

from service.archive.sealing import erase_objects
from service.catalog import Db
from service.digests.store import delete_digest, lock_digest
from service.foundation.content import Json
from service.grants import Grant, Role
from service.jobs.runner import Run
from service.learning.weighing import weigh_again
from service.memories import forgetting as memories
from service.sessions import forgetting as sessions
from service.sessions.store import hash_erased_id


def erase_session(run: Run) -> Json:
    subagent_ids = run.payload.get("subagent_ids", [])
    return {**erase_hidden(run, [run.payload["session_id"], *subagent_ids]), "subagents": len(subagent_ids)}


def erase_project(run: Run) -> Json:
    session_ids = run.payload["session_ids"]
    receipt = erase_hidden(run, session_ids)
    only_of = None if Role.ADMIN in run.grant.roles else run.grant.principal
    forgotten = memories.forget_project(run.db, run.corpus, run.payload["project_id"], only_of)
    return {**with_counts(receipt, forgotten), "sessions": len(session_ids)}


def present_receipt(db: Db, grant: Grant, result: Json) -> Json:
    """Name the forks that the reader can see and that have not been erased since."""
    counts = {name: count for name, count in result.items() if name != "fork_ids"}
    forks = sessions.visible_uids(db, grant, result.get("fork_ids", []))
    return {**counts, "forks": forks} if forks else counts


def erase_hidden(run: Run, session_ids: Sequence[int]) -> Json:
    db, corpus = run.db, run.corpus

    def commit(counts: Mapping[str, int]) -> None:
        run.checkpoint(with_counts(run.progress or {}, counts))

    if run.progress is None and run.job["granted"]:
        forks = {fork for session_id in session_ids for fork in sessions.fork_ids(db, run.grant, session_id)}
        run.checkpoint({"fork_ids": sorted(forks.difference(session_ids))})
    for session_id in session_ids:
        for removed in sessions.forget_passages(db, corpus, session_id):
            commit(removed)
        lock_digest(db, session_id)
        receipt, withdrawn = delete_digest(db, session_id)
        if withdrawn:
            receipt.update(weigh_again(db, corpus, *withdrawn, withdrawn=True, may_add=run.runtime.settings.learn))
        receipt.update(sessions.forget_events(db, session_id))
        receipt.update(memories.forget_session(db, corpus, session_id))
        commit(receipt)
        hash_erased_id(db, session_id)
        commit({})
    # The archive comes last, so that a folder that can't be written keeps nothing in the catalog.
    for session_id in session_ids:
        commit({"archive_objects": erase_objects(run, session_id)})
    return run.progress or {}


def with_counts(receipt: Json, counts: Mapping[str, int]) -> Json:
    return {**receipt, **{name: receipt.get(name, 0) + count for name, count in counts.items()}}
