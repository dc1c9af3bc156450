"""Records a proposal, and puts it to the configured approver."""

from collections.abc import Sequence
from datetime import datetime

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import InvalidRequest, NotFound, RevisionConflict
from service.grants import Grant
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import proposals
from service.memories.reading import find_memories
from service.memories.scopes import ensure_scope, lock_scope, require_wider, shelves_of_scope
from service.memories.store import Status
from service.promotions.approvers import configured_approver
from service.promotions.deciding import apply, lock_promotions
from service.promotions.reading import described, promotion_by_uid

_SHOWN_TO_APPROVER = ("promotion_id", "extension_id", "proposer", "from_scope", "to_scope", "follows")


def accept_proposal(
    db: Db,
    grant: Grant,
    *,
    from_scope: str,
    to_scope: str,
    items: Sequence[Json],
    extension_id: str | None = None,
    proposed_at: datetime | None = None,
) -> Work:
    require_wider(to_scope, from_scope)
    source = _source_shelf(db, grant, from_scope, items[0]["uid"])
    target = ensure_scope(db, grant, to_scope)
    # So that a correction, a deletion or the same proposal from someone else comes wholly before this one or after.
    lock_scope(db, grant.corpus, source)
    found = find_memories(db, grant, [item["uid"] for item in items])
    if len({memory["shelf_id"] for memory in found.values() if memory["scope"] == from_scope}) > 1:
        raise InvalidRequest("items: some are private and some are not. Propose the two kinds apart.")
    ids = [_promotable(item, found.get(item["uid"]), source) for item in items]
    covered = proposals.covering(db, ids, target)
    proposals.second(db, {promotion["id"] for promotion in covered.values()}, grant.principal)
    if fresh := [memory_id for memory_id in dict.fromkeys(ids) if memory_id not in covered]:
        uid = proposals.propose(
            db,
            grant.corpus,
            fresh,
            proposer=grant.principal,
            source=source,
            target=target,
            extension_id=extension_id,
            proposed_at=proposed_at,
        )
    else:
        uid = covered[ids[0]]["uid"]
    return Work(Kind.PROPOSE_PROMOTION, {"promotion_id": uid})


def put_to_approver(run: Run) -> Json:
    """The proposal of a correction has no caller, so this reads it without a grant."""
    uid = run.payload["promotion_id"]
    # Not on `run.db`, so that no transaction is open while the approver thinks.
    with run.runtime.catalog.reading() as db:
        (shown,) = described(db, [promotion_by_uid(db, run.corpus, uid)])
    if shown["state"] == "proposed":
        proposal = {
            **{name: shown[name] for name in _SHOWN_TO_APPROVER},
            "corpus": run.corpus,
            "proposed_at": shown["proposed_at"].isoformat(),
            "items": [{"uid": item["uid"], "content": item["content"]} for item in shown["items"]],
        }
        verdict = configured_approver(run.runtime)(proposal)
        lock_promotions(run)
        promotion = promotion_by_uid(run.db, run.corpus, uid)
        # A person may have decided meanwhile.
        if promotion["state"] == "proposed" and verdict.approved:
            try:
                apply(run, promotion, decided_by=verdict.decided_by, reason=verdict.reason)
            except RevisionConflict as outdated:
                proposals.record_reason(run.db, [promotion["id"]], str(outdated))
        elif promotion["state"] == "proposed":
            proposals.record_reason(run.db, [promotion["id"]], verdict.reason)
    return {"promotion_id": uid}


def _source_shelf(db: Db, grant: Grant, from_scope: str, first_uid: str) -> int:
    """Private memories lie apart from their project's other memories, and are proposed apart."""
    first = find_memories(db, grant, [first_uid]).get(first_uid)
    if first and first["shelf_id"] in shelves_of_scope(db, grant, from_scope, "from_scope"):
        return int(first["shelf_id"])
    return ensure_scope(db, grant, from_scope, "from_scope")


def _promotable(item: Json, memory: Row | None, source: int) -> int:
    if memory is None or memory["shelf_id"] != source:
        raise NotFound(f"The scope has no such memory ({item['uid']}). It may have been deleted.")
    if item.get("content", memory["content"]) != memory["content"]:
        raise RevisionConflict(
            f"The text given for a memory ({item['uid']}) is not the stored one, which would be copied."
        )
    if not Status(memory["status"]).is_live:
        raise RevisionConflict(f"The memory ({item['uid']}) is {memory['status']}, so it can't be promoted.")
    return int(memory["id"])
