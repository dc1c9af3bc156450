"""Erases a session: hidden when the request commits, and gone when the job ends."""

from collections import Counter

from service.archive.sealing import erase_objects
from service.catalog import Db
from service.foundation.content import Json
from service.foundation.errors import ForbiddenScope, NotFound
from service.grants import Grant
from service.index.contents import remove_passages
from service.jobs.ledger import Work, cancel_jobs_of_session
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.maintenance.records import forget_records
from service.memories.deletion import delete_memories, disown_memories, groundless
from service.memories.scopes import lock_every_scope
from service.sessions.access import ERASED, lock_session, may_write, visible_session
from service.sessions.chunking import lock_passages, passage_ids

PASSAGES_AT_ONCE = 2000

_HIDE = """
UPDATE sessions SET erased_at = now(), title = NULL, harness = NULL, parent_uid = NULL, task_ids = '{}', events = 0,
                    first_timestamp = NULL, last_timestamp = NULL, unflushed_since = NULL
WHERE id = %(id)s
"""

_DELETE_EVENTS = "DELETE FROM events WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s))"


def accept_erasure(db: Db, grant: Grant, session_uid: str) -> Work:
    session = lock_session(db, grant.corpus, session_uid)
    if session and not session["erased_at"] and may_write(grant, session):
        db.execute(_HIDE, id=session["id"])
        cancel_jobs_of_session(db, session["id"], NotFound(ERASED))
        return Work(Kind.ERASE_SESSION, {"session_id": session["id"]})
    if visible_session(db, grant, session_uid):
        raise ForbiddenScope("Only the session's owner or an admin can erase it.")
    raise NotFound("session_uid: no such session.")


def erase_session(run: Run) -> Json:
    """In steps, so that a long session doesn't hold its project's locks throughout. The receipt is the progress."""
    db, session_id = run.db, run.payload["session_id"]
    receipt = Counter(run.progress or {})
    lock_passages(db, session_id)
    ids = passage_ids(db, session_id)
    for start in range(0, len(ids), PASSAGES_AT_ONCE):
        receipt.update(remove_passages(db, run.corpus, ids[start : start + PASSAGES_AT_ONCE]))
        run.checkpoint(dict(receipt))
    receipt["events"] += db.execute(_DELETE_EVENTS, id=session_id)
    db.execute("DELETE FROM sources WHERE session_id = %(id)s", id=session_id)
    lock_every_scope(db, run.corpus)
    receipt["working_memories"] += db.execute("DELETE FROM working_memories WHERE session_id = %(id)s", id=session_id)
    db.execute("DELETE FROM statements WHERE session_id = %(id)s", id=session_id)
    supports = db.rows("DELETE FROM supports WHERE session_id = %(id)s RETURNING memory_id, founding", id=session_id)
    supported = [support["memory_id"] for support in supports]
    # Of those that stay, too: undoing a merge could otherwise take away the only support that one has left.
    receipt["run_records"] += forget_records(db, supported)
    receipt.update(delete_memories(db, run.corpus, groundless(db, supported)))
    disown_memories(db, [support["memory_id"] for support in supports if support["founding"]])
    # The archive comes after a commit, so that a folder that can't be written keeps nothing in the catalog.
    run.checkpoint(dict(receipt))
    return {**receipt, "archive_objects": erase_objects(run, session_id)}
