"""Remembering, correcting, pinning and retiring one memory. Each has a check for the API, and a job."""

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import InvalidRequest, RevisionConflict
from service.grants import Grant
from service.index.generations import ensure_generation
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import store
from service.memories.reading import require_memory, standing_for
from service.memories.scopes import ensure_scope, lock_scope, require_change_allowed
from service.memories.store import Edge, Episode, Ref, Status
from service.sessions.access import claim_session, refuse_if_erased

_SET_PINNED = f"UPDATE memories SET pinned = %(pinned)s, {store.TOUCHED} WHERE id = %(id)s"

# Put back by hand, a memory starts to decay afresh, or the next maintenance run would retire it again.
_REVISE = (
    f"UPDATE memories SET revised_at = now(), effective_confidence = confidence, {store.TOUCHED} WHERE id = %(id)s"
)

_CORRECTED_BY = """
SELECT uid FROM edges JOIN memories correction ON correction.id = memory_id
WHERE target_id = %(id)s AND type = 'SUPERSEDES' ORDER BY memory_id DESC LIMIT 1
"""

# Restatements that consolidation has not come to yet.
_TWINS = """
SELECT twin.id FROM memories memory, LATERAL (
    SELECT id FROM memories WHERE (shelf_id, statement_key) = (memory.shelf_id, memory.statement_key) AND status = 'new'
) twin WHERE memory.id = %(id)s AND twin.id <> memory.id
"""

_ABSTRACTIONS = f"""
SELECT id FROM edges JOIN memories ON id = memory_id
WHERE target_id = ANY(%(ids)b::int8[]) AND type = 'ABSTRACTS' AND {store.LIVE} AND NOT pinned
"""

# So that maintenance sums the group up again, even if the source comes back and leaves it as it was.
_REOPEN_GROUPS = """
DELETE FROM abstracted_groups
WHERE (shelf_id, entity) IN (SELECT shelf_id, lower(entities[1]) FROM memories WHERE id = ANY(%(ids)b::int8[]))
"""

_INHERIT_PIN = f"""
UPDATE memories SET pinned = true, {store.TOUCHED}
WHERE id = %(id)s AND (SELECT pinned FROM memories WHERE id = %(old)s)
"""


def accept_memory(
    db: Db, grant: Grant, episode: Json, *, scope: str, session_id: str | None = None, supersedes: str | None = None
) -> Work:
    require_change_allowed(grant, scope)
    shelf_id = ensure_scope(db, grant, scope)
    if supersedes and require_memory(db, grant, supersedes, "supersedes")["shelf_id"] != shelf_id:
        raise InvalidRequest("supersedes: a correction goes into the scope of the memory that it corrects.")
    session = claim_session(db, grant, session_id, ())["id"] if session_id else None
    payload = {"episode": episode, "shelf_id": shelf_id, "session_id": session, "supersedes": supersedes}
    return Work(Kind.REMEMBER, payload, session_id=session)


def remember(run: Run) -> Json:
    db, payload, at = run.db, run.payload, run.job["created_at"]
    episode, shelf_id, session_id = Episode(**payload["episode"]), payload["shelf_id"], payload["session_id"]
    ensure_generation(db, run.runtime.settings, run.corpus)
    lock_scope(db, run.corpus, shelf_id)
    if known := store.find_live(db, shelf_id, [episode]).get(episode.content_hash):
        memory = known
        store.restate(db, memory.id, episode, at=at, session_id=session_id)
    else:
        author = run.grant.principal
        (memory,) = store.add_memories(
            db, run.corpus, shelf_id, [episode], author=author, at=at, stands_alone=not session_id
        )
    if session_id:
        refuse_if_erased(db, session_id)
        store.add_support(db, [memory.id], session_id, run.grant.principal, [] if known else [memory.id])
    if payload["supersedes"] not in (None, memory.uid):
        corrected = standing_for(db, run.grant, payload["supersedes"], "supersedes")
        _supersede(db, corrected, by=memory)
        if "pinned" not in payload["episode"]:
            db.execute(_INHERIT_PIN, id=memory.id, old=corrected["id"])
    return {"uid": memory.uid}


def _supersede(db: Db, memory: Row, *, by: Ref) -> None:
    corrected_by = memory["status"] == Status.SUPERSEDED and db.value(_CORRECTED_BY, id=memory["id"])
    if by.uid in (memory["uid"], corrected_by):
        return
    if corrected_by:
        raise RevisionConflict(f"supersedes: it was already corrected; correct {corrected_by} instead.")
    ids = [memory["id"], *(twin for twin in db.column(_TWINS, id=memory["id"]) if twin != by.id)]
    _retire(db, ids, Status.SUPERSEDED, "corrected")
    store.link(db, Edge.SUPERSEDES, [(by.id, each) for each in ids])


def _retire(db: Db, ids: list[int], status: Status, reason: str) -> None:
    """An abstraction mustn't go on repeating what has been taken back."""
    store.set_status(db, ids, status, reason)
    abstractions = db.column(_ABSTRACTIONS, ids=ids)
    store.set_status(db, abstractions, Status.STALE, "one of its sources is no longer live")
    db.execute(_REOPEN_GROUPS, ids=abstractions)


def accept_update(db: Db, grant: Grant, uid: str, changes: Json) -> Work:
    require_change_allowed(grant, require_memory(db, grant, uid)["scope"])
    return Work(Kind.UPDATE_MEMORY, {"uid": uid, **changes})


def update_memory(run: Run) -> Json:
    db, payload = run.db, run.payload
    lock_scope(db, run.corpus, require_memory(db, run.grant, payload["uid"])["shelf_id"])
    status = Status(payload["status"]) if "status" in payload else None
    # Making a merged memory live parts it from its survivor. Any other change is meant for the statement.
    memory = (require_memory if status and status.is_live else standing_for)(db, run.grant, payload["uid"])
    reason = f"set by {run.grant.principal}"
    if "pinned" in payload:
        db.execute(_SET_PINNED, id=memory["id"], pinned=payload["pinned"])
    if status and not status.is_live:
        _retire(db, [memory["id"]], status, reason)
    elif status:
        if not Status(memory["status"]).is_live:
            if twins := store.find_live(db, memory["shelf_id"], [Episode(memory["content"])]):
                raise RevisionConflict(f"status: {next(iter(twins.values())).uid} already says the same, and is live.")
            db.execute(_REVISE, id=memory["id"])
        store.set_status(db, [memory["id"]], status, reason)
    return {"uid": memory["uid"]}
