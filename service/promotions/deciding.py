"""Approving, declining and revoking. A memory's text never changes, so what is copied is what was shown."""

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.grants import Grant
from service.index.generations import ensure_generation
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import store
from service.memories.deletion import delete_memories, groundless
from service.memories.scopes import lock_every_scope
from service.memories.store import Edge, Episode, Status
from service.promotions.reading import require_promotion

# The state that each decision needs, and the one that it leads to.
DECISIONS = {"approve": ("proposed", "applied"), "decline": ("proposed", "declined"), "revoke": ("applied", "revoked")}

_SOURCES = """
SELECT item.position, memory.* FROM promotion_items item JOIN memories memory ON memory.id = item.memory_id
WHERE item.promotion_id = %(id)s ORDER BY item.position
"""

_RECORD_COPIES = """
UPDATE promotion_items SET copy_id = copy.id FROM unnest(%(positions)b::int[], %(ids)b::int8[]) copy (position, id)
WHERE promotion_id = %(id)s AND promotion_items.position = copy.position
"""

_DECIDE = """
UPDATE promotions SET state = %(state)s, decided_by = %(by)s, decided_at = now(), reason = %(reason)s WHERE id = %(id)s
"""

_REVOKE = """
UPDATE promotions SET state = 'revoked', revoked_by = %(by)s, revoked_at = now(), reason = coalesce(%(reason)s, reason)
WHERE id = %(id)s
"""

_COPIES = "SELECT copy_id FROM promotion_items WHERE promotion_id = %(id)s AND copy_id IS NOT NULL"


def accept_decision(db: Db, grant: Grant, uid: str, decision: str, reason: str | None = None) -> Work:
    _is_open_to(require_promotion(db, grant, uid), decision)
    return Work(Kind.DECIDE_PROMOTION, {"promotion_id": uid, "decision": decision, "reason": reason})


def decide(run: Run) -> Json:
    uid, decision, reason = run.payload["promotion_id"], run.payload["decision"], run.payload["reason"]
    promotion, by = lock_promotion(run, uid), run.grant.principal
    if _is_open_to(promotion, decision):
        if decision == "approve":
            apply(run, promotion, decided_by=by, reason=reason)
        elif decision == "decline":
            run.db.execute(_DECIDE, id=promotion["id"], state="declined", by=by, reason=reason)
        else:
            copies = run.db.column(_COPIES, id=promotion["id"])
            run.db.execute("UPDATE promotion_items SET copy_id = NULL WHERE promotion_id = %(id)s", id=promotion["id"])
            # A copy stays if it has since been said in its own right, or promoted by another proposal.
            delete_memories(run.db, run.corpus, groundless(run.db, copies))
            run.db.execute(_REVOKE, id=promotion["id"], by=by, reason=reason)
    return {"promotion_id": uid}


def lock_promotion(run: Run, uid: str) -> Row:
    """Decisions are rare and brief and span two scopes, so they take turns with all of the corpus's memories."""
    ensure_generation(run.db, run.runtime.settings, run.corpus)
    lock_every_scope(run.db, run.corpus)
    return require_promotion(run.db, run.grant, uid)


def apply(run: Run, promotion: Row, *, decided_by: str | None, reason: str | None) -> None:
    """Copy the items. If one is out of date, it raises before anything is written."""
    db, target = run.db, promotion["to_shelf_id"]
    sources = db.rows(_SOURCES, id=promotion["id"])
    for source in sources:
        # Being merged into its own restatement doesn't make a statement untrue.
        if not Status(source["status"]).is_live and source["merged_into"] is None:
            raise RevisionConflict(f"{source['uid']} has become {source['status']} since it was proposed.")
    # Of the proposer's words, only those that the approver was shown. A pin is the wider scope's own to give.
    episodes = [
        Episode(each["content"], f"promotion {promotion['uid']}", each["importance"], each["confidence"], each["decay"])
        for each in sources
    ]
    copies = store.find_live(db, target, episodes)
    fresh = {episode.content_hash: episode for episode in episodes if episode.content_hash not in copies}
    # Active from the start: someone has vouched for them, so consolidation has nothing to judge.
    added = store.add_memories(
        db,
        run.corpus,
        target,
        list(fresh.values()),
        author=promotion["proposer"],
        at=run.job["created_at"],
        status=Status.ACTIVE,
    )
    copies |= dict(zip(fresh, added, strict=True))
    copy_ids = [copies[episode.content_hash].id for episode in episodes]
    store.link(db, Edge.SAME_AS, [(copy_id, source["id"]) for copy_id, source in zip(copy_ids, sources, strict=True)])
    db.execute(_RECORD_COPIES, id=promotion["id"], positions=[source["position"] for source in sources], ids=copy_ids)
    db.execute(_DECIDE, id=promotion["id"], state="applied", by=decided_by, reason=reason)


def _is_open_to(promotion: Row, decision: str) -> bool:
    """False if the same decision has been made already, so that repeating it is harmless."""
    needed, reached = DECISIONS[decision]
    if promotion["state"] not in (needed, reached):
        raise RevisionConflict(f"The promotion is {promotion['state']}; only one that is {needed} can be {reached}.")
    return bool(promotion["state"] == needed)
