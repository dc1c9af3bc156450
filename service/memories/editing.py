"""Remembering, correcting, pinning and retiring one memory. Each has a check for the API, and a job."""

from service.catalog import Db
from service.content import Json
from service.errors import InvalidRequest, RevisionConflict
from service.grants import Grant
from service.index.generations import ensure_generation
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import store
from service.memories.reading import require_memory
from service.memories.scopes import ensure_scope, lock_scope, require_change_allowed
from service.memories.store import Edge, Episode, Ref, Status
from service.sessions.access import claim_session, refuse_if_erased

_SET_PINNED = f"UPDATE memories SET pinned = %(pinned)s, {store.TOUCHED} WHERE id = %(id)s"

# Put back by hand, a memory starts to decay afresh, or the next maintenance run would retire it again.
_REVISE = (
    f"UPDATE memories SET revised_at = now(), effective_confidence = confidence, {store.TOUCHED} WHERE id = %(id)s"
)

# A restatement that was merged away is corrected where it now lives.
_STANDING_FOR = """
SELECT id, (
    SELECT uid FROM edges JOIN memories correction ON correction.id = memory_id
    WHERE target_id = standing.id AND type = 'SUPERSEDES' AND standing.status = 'superseded'
    ORDER BY memory_id DESC LIMIT 1
) AS corrected_by
FROM memories standing WHERE id = (SELECT coalesce(merged_into, id) FROM memories WHERE id = %(id)s)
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
    if memory := store.find_live(db, shelf_id, [episode]).get(episode.content_hash):
        store.restate(db, memory.id, episode, at=at, session_id=session_id)
    else:
        author = run.grant.principal
        (memory,) = store.add_memories(
            db, run.corpus, shelf_id, [episode], author=author, at=at, stands_alone=not session_id
        )
    if session_id:
        refuse_if_erased(db, session_id)
        store.add_support(db, [memory.id], session_id, run.grant.principal)
    if payload["supersedes"] not in (None, memory.uid):
        _supersede(db, require_memory(db, run.grant, payload["supersedes"], "supersedes")["id"], by=memory)
    return {"uid": memory.uid}


def _supersede(db: Db, memory_id: int, *, by: Ref) -> None:
    standing = db.one(_STANDING_FOR, id=memory_id)
    if standing["id"] == by.id or standing["corrected_by"] == by.uid:
        return
    if standing["corrected_by"]:
        raise RevisionConflict(f"supersedes: it was already corrected; correct {standing['corrected_by']} instead.")
    store.set_status(db, [standing["id"]], Status.SUPERSEDED, "corrected")
    store.link(db, Edge.SUPERSEDES, [(by.id, standing["id"])])


def accept_update(db: Db, grant: Grant, uid: str, changes: Json) -> Work:
    require_change_allowed(grant, require_memory(db, grant, uid)["scope"])
    return Work(Kind.UPDATE_MEMORY, {"uid": uid, **changes})


def update_memory(run: Run) -> Json:
    db, payload = run.db, run.payload
    lock_scope(db, run.corpus, require_memory(db, run.grant, payload["uid"])["shelf_id"])
    memory = require_memory(db, run.grant, payload["uid"])
    if "pinned" in payload:
        db.execute(_SET_PINNED, id=memory["id"], pinned=payload["pinned"])
    if "status" in payload:
        status = Status(payload["status"])
        if status.is_live and not Status(memory["status"]).is_live:
            if twins := store.find_live(db, memory["shelf_id"], [Episode(memory["content"])]):
                raise RevisionConflict(f"status: {next(iter(twins.values())).uid} already says the same, and is live.")
            db.execute(_REVISE, id=memory["id"])
        store.set_status(db, [memory["id"]], status, f"set by {run.grant.principal}")
    return {"uid": memory["uid"]}
