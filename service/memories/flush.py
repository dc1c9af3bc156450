"""A session's flush: its working memory and its episodes, in one transaction, and then the mirror."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from service.catalog import Db
from service.foundation.content import Json, compact_json
from service.foundation.errors import ForbiddenScope
from service.grants import EVERY_PROJECT, Grant
from service.grants.merged_projects import allowed_projects
from service.index.generations import ensure_generation
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import mirror, store
from service.memories.derivation import derive_working_memory
from service.memories.scopes import PROJECT, ensure_scope, lock_scope
from service.memories.store import Episode
from service.memories.working_memory import save_working_memory
from service.runtime import Runtime
from service.sessions.access import claim_session, refuse_if_erased
from service.sessions.sharing import Visibility
from service.sessions.store import take_idle_sessions

_STATED = """
SELECT content_hash, memory_uid FROM statements
WHERE session_id = %(session_id)s AND shelf_id = %(shelf_id)s AND content_hash = ANY(%(hashes)s::text[])
"""

_STATE = """
INSERT INTO statements SELECT %(session_id)s, %(shelf_id)s, * FROM unnest(%(hashes)s::text[], %(uids)s::text[])
"""


def accept_flush(
    db: Db,
    grant: Grant,
    *,
    session_id: str,
    project_id: str,
    timestamp: datetime | None = None,
    working_memory: Json | None = None,
    derive: bool = False,
    episodes: Sequence[Json] = (),
    export_config: Json | None = None,
    visibility: str = Visibility.PROJECT,
) -> Work:
    if grant.is_end_user:
        if export_config:
            raise ForbiddenScope("An end user's flush writes no files, so it takes no export_config.")
        export_config = {"export_enabled": False}
    (project_id,) = allowed_projects(db, grant, [project_id], "project_id")
    shelf_id = ensure_scope(db, grant, PROJECT + project_id, "project_id")
    now = datetime.now(UTC)
    timestamp = min(timestamp or now, now)
    session = claim_session(
        db, grant, session_id, [project_id], timestamp, private_if_new=visibility == Visibility.PRIVATE
    )
    payload = {
        "session_id": session["id"],
        "shelf_id": shelf_id,
        "timestamp": timestamp.isoformat(),
        # As text, since the payload is jsonb, which would reorder its keys.
        "working_memory": None if working_memory is None else compact_json(working_memory),
        "derive": derive,
        "episodes": episodes,
        "export_config": export_config,
    }
    return Work(Kind.FLUSH_SESSION, payload, session_id=session["id"])


def flush_session(run: Run) -> Json:
    # The mirror comes after a commit, so that nothing it does can undo the flush.
    if (result := run.progress) is None:
        run.checkpoint(result := _store(run))
    if not run.job["granted"]:
        return result
    return {**result, "export": mirror.export_after_flush(run, run.payload["shelf_id"], run.payload["export_config"])}


def flush_idle_sessions(runtime: Runtime) -> None:
    """Give a working memory to the sessions that just stopped, with no hook to say so."""
    with runtime.catalog.writing() as db:
        for session in take_idle_sessions(db, timedelta(seconds=runtime.settings.idle_flush_secs)):
            if session["project_id"] and not session["parent_uid"]:
                owner = Grant(session["owner"], session["corpus"], (EVERY_PROJECT,))
                shelf_id = ensure_scope(db, owner, PROJECT + session["project_id"])
                payload = {"session_id": session["id"], "shelf_id": shelf_id, "derive": True}
                enqueue(db, session["corpus"], Work(Kind.FLUSH_SESSION, payload, session_id=session["id"], bulk=True))


def _store(run: Run) -> Json:
    db, payload = run.db, run.payload
    session_id, shelf_id = payload["session_id"], payload["shelf_id"]
    entry = {"session_id": session_id, "scope_id": shelf_id, "accepted_at": run.job["created_at"]}
    supplied = payload.get("working_memory")
    derived = derive_working_memory(db, session_id) if payload["derive"] and supplied is None else None
    ensure_generation(db, run.runtime.settings, run.corpus)
    lock_scope(db, run.corpus, shelf_id)
    refuse_if_erased(db, session_id)
    if supplied is not None:
        save_working_memory(db, supplied, as_of=datetime.fromisoformat(payload["timestamp"]), derived=False, **entry)
    elif derived:
        save_working_memory(
            db, compact_json(derived.state), as_of=derived.as_of or entry["accepted_at"], derived=True, **entry
        )
    episodes = [Episode(**episode) for episode in payload.get("episodes", ())]
    return _store_episodes(run, episodes) if episodes else {"stored": [], "duplicates": []}


def _store_episodes(run: Run, episodes: Sequence[Episode]) -> Json:
    db, session_id, shelf_id = run.db, run.payload["session_id"], run.payload["shelf_id"]
    at = datetime.fromisoformat(run.payload["timestamp"])
    distinct: dict[str, Episode] = {}
    for episode in episodes:
        distinct.setdefault(episode.content_hash, episode)
    where = {"session_id": session_id, "shelf_id": shelf_id}
    stated = {row["content_hash"]: row["memory_uid"] for row in db.rows(_STATED, hashes=list(distinct), **where)}
    unstated = {digest: episode for digest, episode in distinct.items() if digest not in stated}
    known = store.find_live(db, shelf_id, unstated.values())
    for digest, memory in known.items():
        store.restate(db, memory.id, unstated[digest], at=at, session_id=session_id, by=run.grant.principal)
    fresh = {digest: episode for digest, episode in unstated.items() if digest not in known}
    added = store.add_memories(db, run.corpus, shelf_id, list(fresh.values()), author=run.grant.principal, at=at)
    supported = known | dict(zip(fresh, added, strict=True))
    store.add_support(
        db,
        [memory.id for memory in supported.values()],
        session_id,
        run.grant.principal,
        [memory.id for memory in added],
    )
    db.execute(_STATE, hashes=list(supported), uids=[memory.uid for memory in supported.values()], **where)
    uids = stated | {digest: memory.uid for digest, memory in supported.items()}
    repeats = [e for e in episodes if fresh.get(e.content_hash) is not e]
    return {"stored": [memory.uid for memory in added], "duplicates": [uids[e.content_hash] for e in repeats]}
