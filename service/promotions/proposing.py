"""Records a proposal, and puts it to the configured approver."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import InvalidRequest, NotFound, RevisionConflict
from service.grants import Grant
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories.reading import find_memories
from service.memories.scopes import ensure_scope, width
from service.memories.store import Status
from service.promotions.approvers import configured_approver
from service.promotions.deciding import apply, lock_promotion
from service.promotions.reading import get_promotion

_PROPOSE = """
WITH promotion AS (
    INSERT INTO promotions (uid, corpus, proposer, from_shelf_id, to_shelf_id, extension_id, proposed_at)
    VALUES (%(uid)s, %(corpus)s, %(proposer)s, %(source)s, %(target)s, %(extension_id)s, least(%(proposed_at)s, now()))
    RETURNING id
)
INSERT INTO promotion_items (promotion_id, position, memory_id)
SELECT promotion.id, item.position, item.id FROM promotion, unnest(%(ids)b::int8[]) WITH ORDINALITY item (id, position)
"""

# Until the proposal commits, so that a deletion comes wholly before it or after.
_HOLD = "SELECT FROM memories WHERE uid = ANY(%(uids)s::text[]) ORDER BY id FOR KEY SHARE"

_RECORD_REASON = "UPDATE promotions SET reason = %(reason)s WHERE id = %(id)s"

_SHOWN_TO_APPROVER = ("promotion_id", "extension_id", "proposer", "from_scope", "to_scope")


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
    if width(to_scope) <= width(from_scope):
        raise InvalidRequest("to_scope: must be wider than from_scope; the order is project, user, org.")
    source = ensure_scope(db, grant, from_scope, "from_scope")
    uids = [item["uid"] for item in items]
    db.execute(_HOLD, uids=uids)
    found = find_memories(db, grant, uids)
    ids = [_promotable(f"items[{n}]", item, found.get(item["uid"]), source) for n, item in enumerate(items)]
    uid = f"pro_{secrets.token_hex(12)}"
    db.execute(
        _PROPOSE,
        uid=uid,
        corpus=grant.corpus,
        proposer=grant.principal,
        source=source,
        target=ensure_scope(db, grant, to_scope),
        extension_id=extension_id,
        proposed_at=proposed_at,
        ids=list(dict.fromkeys(ids)),
    )
    return Work(Kind.PROPOSE_PROMOTION, {"promotion_id": uid})


def put_to_approver(run: Run) -> Json:
    uid = run.payload["promotion_id"]
    # Not on `run.db`, so that no transaction is open while the approver thinks.
    with run.runtime.catalog.reading() as db:
        shown = get_promotion(db, run.grant, uid)
    if shown["state"] == "proposed":
        proposal = {
            **{name: shown[name] for name in _SHOWN_TO_APPROVER},
            "corpus": run.corpus,
            "proposed_at": shown["proposed_at"].isoformat(),
            "items": [{"uid": item["uid"], "content": item["content"]} for item in shown["items"]],
        }
        verdict = configured_approver(run.runtime)(proposal)
        promotion = lock_promotion(run, uid)
        # A person may have decided meanwhile.
        if promotion["state"] == "proposed" and verdict.approved:
            try:
                apply(run, promotion, decided_by=verdict.decided_by, reason=verdict.reason)
            except RevisionConflict as outdated:
                run.db.execute(_RECORD_REASON, id=promotion["id"], reason=str(outdated))
        elif promotion["state"] == "proposed":
            run.db.execute(_RECORD_REASON, id=promotion["id"], reason=verdict.reason)
    return {"promotion_id": uid}


def _promotable(field: str, item: Json, memory: Row | None, source: int) -> int:
    if memory is None or memory["shelf_id"] != source:
        raise NotFound(f"{field}.uid: no such memory in from_scope.")
    if item.get("content", memory["content"]) != memory["content"]:
        raise RevisionConflict(f"{field}.content: it differs from the stored text, which is what would be copied.")
    if not Status(memory["status"]).is_live:
        raise RevisionConflict(f"{field}.uid: the memory is {memory['status']}.")
    return int(memory["id"])
