"""Approving, declining and revoking. A memory's text never changes, so what is copied is what was shown."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.grants import Grant
from service.index.generations import ensure_generation
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import copies, corrections, lineage, proposals, store
from service.memories.deletion import delete_memories
from service.memories.scopes import lock_every_scope
from service.memories.settling import settle
from service.memories.store import Episode, Status
from service.promotions.reading import require_promotion

# The state that each decision needs, and the one that it leads to.
DECISIONS = {"approve": ("proposed", "applied"), "decline": ("proposed", "declined"), "revoke": ("applied", "revoked")}

_SOURCES = """
SELECT memory.*, still_stands(memory.id) AS stands
FROM promotion_items item JOIN memories memory ON memory.id = item.memory_id
WHERE item.promotion_id = %(id)s ORDER BY item.position
"""


def accept_decision(db: Db, grant: Grant, uid: str, decision: str, reason: str | None = None) -> Work:
    _is_open_to(require_promotion(db, grant, uid), decision, reason)
    return Work(Kind.DECIDE_PROMOTION, {"promotion_id": uid, "decision": decision, "reason": reason})


def decide(run: Run) -> Json:
    uid, decision, reason = run.payload["promotion_id"], run.payload["decision"], run.payload["reason"]
    lock_promotions(run)
    promotion, by = require_promotion(run.db, run.grant, uid), run.grant.principal
    if _is_open_to(promotion, decision, reason):
        if decision == "approve":
            apply(run, promotion, decided_by=by, reason=reason)
        elif decision == "decline":
            proposals.decline(run.db, [promotion["id"]], by=by, reason=reason)
        else:
            revoked = proposals.revoke(run.db, promotion["id"], by=by, reason=reason)
            delete_memories(run.db, run.corpus, revoked_copies=revoked, by=by)
    return {"promotion_id": uid}


def lock_promotions(run: Run) -> None:
    """A decision spans two scopes. Decisions are rare and brief, so each simply locks all of the corpus's memories."""
    ensure_generation(run.db, run.runtime.settings, run.corpus)
    lock_every_scope(run.db, run.corpus)


def apply(run: Run, promotion: Row, *, decided_by: str | None, reason: str | None) -> None:
    """Copy the items. If one is out of date, it raises before anything is written."""
    db = run.db
    sources = db.rows(_SOURCES, id=promotion["id"])
    for source in sources:
        if not source["stands"]:
            status = lineage.from_survivor(db, source["id"])[0]["status"]
            raise RevisionConflict(f"The memory ({source['uid']}) has become {status} since it was proposed.")
    pairs = list(zip(_copy(run, promotion, sources), (source["id"] for source in sources), strict=True))
    proposals.record_approval(db, promotion["id"], pairs, by=decided_by, reason=reason)
    replaced = []
    for copy_id, source_id in pairs:
        for old in copies.replaced_by(db, source_id, promotion["to_shelf_id"]):
            if old["id"] != copy_id:
                corrections.supersede(db, [old["id"]], into=copy_id, by=f"promotion {promotion['uid']}")
                if old["pinned"]:
                    store.set_pinned(db, copy_id, pinned=True)
                replaced.append(old["id"])
    settle(db, run.corpus, replaced)


def _copy(run: Run, promotion: Row, sources: Sequence[Row]) -> list[int]:
    """Return each source's copy. Where the wider scope already says the same, that memory serves as one."""
    # The approver was not shown an item's source or entities, so they stay behind. A pin is the wider scope's to give.
    episodes = [
        Episode(
            each["content"],
            proposals.source_of_copies(promotion["uid"]),
            each["importance"],
            each["confidence"],
            each["decay"],
            kind=each["kind"],
        )
        for each in sources
    ]
    known = store.find_live(run.db, promotion["to_shelf_id"], episodes)
    fresh = {episode.content_hash: episode for episode in episodes if episode.content_hash not in known}
    # Active from the start: someone has vouched for them, so consolidation has nothing to judge.
    added = store.add_memories(
        run.db,
        run.corpus,
        promotion["to_shelf_id"],
        list(fresh.values()),
        author=promotion["proposer"],
        at=run.job["created_at"],
        status=Status.ACTIVE,
    )
    known |= dict(zip(fresh, added, strict=True))
    return [known[episode.content_hash].id for episode in episodes]


def _is_open_to(promotion: Row, decision: str, reason: str | None) -> bool:
    """False if the same decision has been made already. Repeating it is harmless, unless a new reason would be lost."""
    needed, reached = DECISIONS[decision]
    state = promotion["state"]
    if state == needed:
        return True
    if state == "proposed":
        raise RevisionConflict("The promotion has not been approved, so there is nothing to revoke.")
    by = promotion["revoked_by" if state == "revoked" else "decided_by"] or "Backstory"
    already = f"The promotion has already been {'approved' if state == 'applied' else state} by {by}"
    if state != reached:
        raise RevisionConflict(f"{already}.")
    if reason not in (None, promotion["reason"]):
        raise RevisionConflict(f"{already}, so your reason was not recorded.")
    return False
