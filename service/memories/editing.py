"""Remembering, correcting, pinning, retiring and restoring one memory. Each has a check for the API, and a job."""

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import InvalidRequest, RevisionConflict
from service.grants import Grant
from service.index.generations import ensure_generation
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import abstractions, copies, corrections, lineage, store
from service.memories.entities import entities_of
from service.memories.reading import require_memory
from service.memories.sameness import keys_of
from service.memories.scopes import (
    ensure_scope,
    lock_every_scope,
    lock_scope,
    require_change_allowed,
    require_changeable,
    shelves_of_scope,
)
from service.memories.settling import settle
from service.memories.store import STRENGTHS, Episode, Ref, Status
from service.sessions.access import claim_session, refuse_if_erased

# Put back by hand, a memory starts to decay afresh, or the next maintenance run would retire it again.
_REVISE = (
    f"UPDATE memories SET revised_at = now(), effective_confidence = confidence, {store.TOUCHED} WHERE id = %(id)s"
)

# So that erasing the session that gave a memory its source and entities takes them from the correction too.
_NOTE_DETAILS_FROM = """
UPDATE memories SET details_from = coalesce(
    %(details_from)s, (SELECT session_id FROM supports WHERE memory_id = %(old)s AND founding LIMIT 1)
) WHERE id = %(id)s
"""


def accept_memory(
    db: Db, grant: Grant, episode: Json, *, scope: str, session_id: str | None, supersedes: str | None, private: bool
) -> Work:
    require_change_allowed(grant, scope)
    shelf_id = ensure_scope(db, grant, scope, private=private)
    if supersedes:
        corrected = require_memory(db, grant, supersedes)
        # The correction of a private memory is as private as that one.
        if (shelf_id := corrected["shelf_id"]) not in shelves_of_scope(db, grant, scope):
            raise InvalidRequest("supersedes: a correction goes into the scope of the memory that it corrects.")
        if private and not corrected["shelf_owner"]:
            raise InvalidRequest("private: others see that memory, so they would see its correction too.")
        require_changeable(grant, corrected)
    session = claim_session(db, grant, session_id, ())["id"] if session_id else None
    payload = {"episode": episode, "shelf_id": shelf_id, "session_id": session, "supersedes": supersedes}
    return Work(Kind.REMEMBER, payload, session_id=session)


def remember(run: Run) -> Json:
    ensure_generation(run.db, run.runtime.settings, run.corpus)
    if run.payload["supersedes"]:
        return {"uid": _correct(run, run.payload["episode"])}
    lock_scope(run.db, run.corpus, run.payload["shelf_id"])
    memory, _ = _state(run, Episode(**run.payload["episode"]))
    return {"uid": memory.uid}


def _state(run: Run, episode: Episode) -> tuple[Ref, bool]:
    """Return the memory that now says it, and whether that one is new."""
    db, by, at = run.db, run.grant.principal, run.job["created_at"]
    shelf_id, session_id = run.payload["shelf_id"], run.payload["session_id"]
    if known := store.find_live(db, shelf_id, [episode]).get(episode.content_hash):
        memory = known
        store.restate(db, memory.id, episode, at=at, session_id=session_id, by=by)
    else:
        (memory,) = store.add_memories(
            db, run.corpus, shelf_id, [episode], author=by, at=at, stands_alone=not session_id
        )
    if session_id:
        refuse_if_erased(db, session_id)
        store.add_support(db, [memory.id], session_id, by, [] if known else [memory.id])
    return memory, not known


def _correct(run: Run, given: Json) -> str:
    db = run.db
    lock_every_scope(db, run.corpus)
    old, *later = lineage.from_survivor(db, require_memory(db, run.grant, run.payload["supersedes"])["id"])
    if later:
        latest = later[-1]
        if Status(latest["status"]).is_live and latest["statement_key"] == keys_of(given["content"]).statement_key:
            return str(latest["uid"])  # the same correction, sent again
        raise RevisionConflict(
            f"The memory has already been corrected. Correct its latest wording ({latest['uid']}) instead."
        )
    episode = Episode(**_kept_by_correction(old, given["content"]) | given)
    if Status(old["status"]).is_live and episode.content_hash == old["content_hash"]:
        if any(getattr(episode, name) != old[name] for name in STRENGTHS):
            _state(run, episode)
        return str(old["uid"])
    memory, is_new = _state(run, episode)
    if is_new and not {"source", "entities"} <= given.keys():
        db.execute(_NOTE_DETAILS_FROM, id=memory.id, old=old["id"], details_from=old["details_from"])
    settle(db, run.corpus, corrections.correct(db, old, into=memory.id, by=run.grant.principal))
    return memory.uid


def _kept_by_correction(old: Row, content: str) -> Json:
    """A name that only the old wording brought in may be the very thing that was wrong, so it is not kept."""
    dropped = {name.casefold() for name in entities_of(old["content"]) if name.casefold() not in content.casefold()}
    entities = [name for name in old["entities"] if name.casefold() not in dropped]
    return {name: old[name] for name in ("source", "kind", *STRENGTHS)} | {"entities": entities}


def accept_update(db: Db, grant: Grant, uid: str, changes: Json) -> Work:
    require_changeable(grant, require_memory(db, grant, uid))
    return Work(Kind.UPDATE_MEMORY, {"uid": uid, **changes})


def update_memory(run: Run) -> Json:
    db, payload = run.db, run.payload
    lock_every_scope(db, run.corpus)
    named_id = require_memory(db, run.grant, payload["uid"])["id"]
    memory = lineage.from_survivor(db, named_id)[0]
    if "status" in payload:
        status, reason = Status(payload["status"]), f"set by {run.grant.principal}"
        changed = []
        if status.is_live:
            # While the statement is live, restoring a merged memory parts it from its survivor.
            memory = lineage.path_from(db, named_id)[0] if Status(memory["status"]).is_live else memory
            changed = _restore(db, memory)
        if status.is_live or not memory["corrected_into"]:
            store.set_status(db, [memory["id"]], status, reason)
        settle(db, run.corpus, [memory["id"], *changed])
    if "pinned" in payload:
        store.set_pinned(db, memory["id"], pinned=payload["pinned"])
    return {"uid": memory["uid"]}


def _restore(db: Db, memory: Row) -> list[int]:
    """Clear the way for a memory to be live. Return the others that this changes."""
    if Status(memory["status"]).is_live:
        return []
    if abstractions.outdated(db, [memory["id"]]) or not copies.is_upheld(db, memory):
        raise RevisionConflict(
            "It was made from a memory that is no longer live. Restore that one, or remember the text anew."
        )
    if twin := store.find_live(db, memory["shelf_id"], [Episode(memory["content"])]).get(memory["content_hash"]):
        raise RevisionConflict(f"A live memory ({twin.uid}) already says the same.")
    db.execute(_REVISE, id=memory["id"])
    if memory["corrected_into"]:
        return corrections.undo_correction(db, memory)
    store.part(db, memory)
    return []
