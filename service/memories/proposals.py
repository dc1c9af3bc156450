"""The record of promotions, and its only writer. `service.promotions` holds the gate that decides them.

It lies here, below the gate, because correcting or deleting a memory opens and closes proposals in one transaction.
"""

import hashlib
import secrets
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from service.catalog import LARGEST_INTEGER, Db, Row
from service.foundation.content import Json
from service.memories import store
from service.memories.store import LIVE, Edge

_PROPOSE = """
WITH promotion AS (
    INSERT INTO promotions (uid, corpus, proposer, from_shelf_id, to_shelf_id, extension_id, proposed_at, follows_id)
    VALUES (%(uid)s, %(corpus)s, %(proposer)s, %(source)s, %(target)s, %(extension_id)s, least(%(proposed_at)s, now()),
            %(follows_id)s)
    RETURNING id
)
INSERT INTO promotion_items (promotion_id, position, memory_id)
SELECT promotion.id, item.position, item.id FROM promotion, unnest(%(ids)b::int8[]) WITH ORDINALITY item (id, position)
"""

RECORDED = (
    *("proposer", "seconded_by", "extension_id", "proposed_at", "state", "decided_by", "decided_at"),
    *("reason", "approval_reason", "revoked_by", "revoked_at"),
)
_AS_RESTORED = "SELECT * FROM promotions WHERE corpus = %(corpus)s AND uid IN (%(uid)s, %(other_uid)s)"
_RESTORE = f"""
INSERT INTO promotions (uid, corpus, from_shelf_id, to_shelf_id, follows_id, {", ".join(RECORDED)})
VALUES (CASE WHEN EXISTS (SELECT FROM promotions WHERE uid = %(uid)s AND corpus <> %(corpus)s)
        THEN %(other_uid)s ELSE %(uid)s END,
        %(corpus)s, %(source)s, %(target)s, %(follows_id)s, {", ".join(f"%({name})s" for name in RECORDED)})
ON CONFLICT (uid) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in RECORDED[RECORDED.index("state") :])}
RETURNING id
"""
_RESTORE_ITEMS = """
INSERT INTO promotion_items SELECT %(id)s, position, memory_id, copy_id
FROM unnest(%(sources)s::int8[], %(copies)s::int8[]) WITH ORDINALITY item (memory_id, copy_id, position)
"""

_COVERING = f"""
SELECT wanted.id AS memory_id, found.* FROM memories wanted, LATERAL (
    SELECT promotion.id, promotion.uid
    FROM promotion_items item JOIN promotions promotion ON promotion.id = item.promotion_id
    WHERE item.memory_id = ANY(wanted.id || ARRAY(
        SELECT id FROM memories WHERE statement_key = wanted.statement_key AND shelf_id = wanted.shelf_id AND level = 0
    )) AND promotion.to_shelf_id = %(target)s AND CASE
        WHEN promotion.state = 'proposed'
            THEN (SELECT bool_and(still_stands(memory_id)) FROM promotion_items WHERE promotion_id = promotion.id)
        WHEN promotion.id > %(decided_after)s::int8 THEN promotion.decided_by IS NOT NULL
        ELSE still_stands(item.memory_id) AND EXISTS (SELECT FROM memories WHERE id = item.copy_id AND {LIVE})
    END ORDER BY promotion.id DESC LIMIT 1
) found WHERE wanted.id = ANY(%(ids)b::int8[])
"""

_SECOND = """
UPDATE promotions SET seconded_by = seconded_by || %(by)s::text
WHERE id = ANY(%(ids)b::int8[]) AND %(by)s <> ALL(proposer || seconded_by)
"""

_RECORD_COPIES = """
UPDATE promotion_items SET copy_id = pair.copy_id
FROM unnest(%(copies)b::int8[], %(sources)b::int8[]) pair (copy_id, memory_id)
WHERE promotion_id = %(id)s AND promotion_items.memory_id = pair.memory_id
"""

_DECIDE = """
UPDATE promotions SET state = %(state)s, decided_by = %(by)s, decided_at = now(), reason = %(reason)s
WHERE id = ANY(%(ids)b::int8[]) AND state = 'proposed'
"""

_WITH_FOLLOWERS = """
WITH RECURSIVE found (id) AS (
    SELECT %(id)s::int8 UNION SELECT unnest(ARRAY(SELECT id FROM promotions WHERE follows_id = found.id)) FROM found
) TABLE found
"""

# Two promotions may have made the same copy of the same memory. Revoking either takes it back.
_UNCOPY = """
UPDATE promotion_items item SET copy_id = NULL FROM promotion_items revoked
WHERE revoked.promotion_id = ANY(%(ids)b::int8[])
    AND (item.memory_id, item.copy_id) = (revoked.memory_id, revoked.copy_id)
RETURNING item.promotion_id, item.memory_id, revoked.copy_id
"""

_REVOKE_EMPTY = """
UPDATE promotions
SET state = 'revoked', revoked_by = %(by)s, revoked_at = now(), approval_reason = reason, reason = %(reason)s
WHERE id = ANY(%(ids)b::int8[]) AND state = 'applied'
    AND NOT EXISTS (SELECT FROM promotion_items WHERE promotion_id = promotions.id AND copy_id IS NOT NULL)
"""

_OUTDATED_FOLLOWERS = """
SELECT promotion.id FROM promotion_items item JOIN promotions promotion ON promotion.id = item.promotion_id
WHERE item.memory_id = ANY(%(ids)b::int8[]) AND state = 'proposed' AND follows_id IS NOT NULL
    AND NOT still_stands(item.memory_id)
"""

_DROP_ITEMS = "DELETE FROM promotion_items WHERE memory_id = ANY(%(ids)b::int8[]) RETURNING promotion_id"
_DROP_COPIES = "UPDATE promotion_items SET copy_id = NULL WHERE copy_id = ANY(%(ids)b::int8[]) RETURNING promotion_id"

_DROP_REASONS = "UPDATE promotions SET reason = NULL, approval_reason = NULL WHERE id = ANY(%(ids)b::int8[])"

# Revoking moves a reason from one column to the other, so it is looked for in both.
_REPLACE_REASON = """
UPDATE promotions SET reason = CASE reason WHEN %(old)s THEN %(new)s ELSE reason END,
    approval_reason = CASE approval_reason WHEN %(old)s THEN %(new)s ELSE approval_reason END
WHERE id = %(id)s AND %(old)s IN (reason, approval_reason)
"""

_WITHOUT_ITEMS = """
SELECT id FROM unnest(%(ids)b::int8[]) id WHERE NOT EXISTS (SELECT FROM promotion_items WHERE promotion_id = id)
"""


def propose(
    db: Db,
    corpus: str,
    ids: Sequence[int],
    *,
    proposer: str,
    source: int,
    target: int,
    extension_id: str | None = None,
    proposed_at: datetime | None = None,
    follows_id: int | None = None,
) -> str:
    """Return the new proposal's uid. `follows_id` is the promotion whose copy it is to replace."""
    uid = f"pro_{secrets.token_hex(12)}"
    origin = {"extension_id": extension_id, "proposed_at": proposed_at, "follows_id": follows_id}
    db.execute(_PROPOSE, uid=uid, corpus=corpus, proposer=proposer, source=source, target=target, ids=ids, **origin)
    return uid


def source_of_copies(uid: str) -> str:
    return f"promotion {uid}"


def as_restored(db: Db, corpus: str, uid: str) -> Row | None:
    """The promotion that had this uid where it was exported."""
    return db.row(_AS_RESTORED, **_identity(corpus, uid))


def restore(db: Db, corpus: str, record: Json, source: int, target: int, copies: Mapping[int, int | None]) -> None:
    """`copies` are by their sources. If it is here already, it takes the record's decision and items."""
    followed = record["follows"] and as_restored(db, corpus, record["follows"])
    place = {"source": source, "target": target, "follows_id": followed["id"] if followed else None}
    promotion_id = db.value(_RESTORE, **record | place | _identity(corpus, record["uid"]))
    db.execute("DELETE FROM promotion_items WHERE promotion_id = %(id)s", id=promotion_id)
    db.execute(_RESTORE_ITEMS, id=promotion_id, sources=list(copies), copies=list(copies.values()))
    store.link(db, Edge.SAME_AS, [(copy_id, source_id) for source_id, copy_id in copies.items() if copy_id])


def _identity(corpus: str, uid: str) -> Json:
    """A uid is unique among all corpora. If another has it, a restored promotion takes one that is derived from it."""
    derived = hashlib.sha256(f"{corpus} {uid}".encode()).hexdigest()[:24]
    return {"corpus": corpus, "uid": uid, "other_uid": f"pro_{derived}"}


def covering(db: Db, ids: Sequence[int], target: int, *, decided_after: int = LARGEST_INTEGER) -> dict[int, Row]:
    """By memory, the promotion that already proposes its statement for `target`, or has a live copy of it there.

    Promotions with a higher id than `decided_after` also count if somebody has declined or revoked them.
    """
    return {row["memory_id"]: row for row in db.rows(_COVERING, ids=ids, target=target, decided_after=decided_after)}


def second(db: Db, promotion_ids: Collection[int], by: str) -> None:
    """Someone has proposed the same again, and may now follow what becomes of it."""
    db.execute(_SECOND, ids=list(promotion_ids), by=by)


def record_reason(db: Db, promotion_ids: Collection[int], reason: str | None) -> None:
    statement = "UPDATE promotions SET reason = %(reason)s WHERE id = ANY(%(ids)b::int8[])"
    db.execute(statement, ids=list(promotion_ids), reason=reason)


def replace_reason(db: Db, promotion_id: int, old: str, new: str) -> int:
    """Return 0 if the reason has changed since it was read."""
    return db.execute(_REPLACE_REASON, id=promotion_id, old=old, new=new)


def record_approval(
    db: Db, promotion_id: int, pairs: Sequence[tuple[int, int]], *, by: str | None, reason: str | None
) -> None:
    """Each pair is a copy and its source."""
    store.link(db, Edge.SAME_AS, pairs)
    copies, sources = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    db.execute(_RECORD_COPIES, id=promotion_id, copies=copies, sources=sources)
    db.execute(_DECIDE, ids=[promotion_id], state="applied", by=by, reason=reason)


def decline(db: Db, promotion_ids: Sequence[int], *, by: str | None, reason: str | None) -> int:
    """`by` is None when nobody decided, and the proposal merely lost its point."""
    return db.execute(_DECIDE, ids=promotion_ids, state="declined", by=by, reason=reason)


def revoke(db: Db, promotion_id: int, *, by: str, reason: str | None) -> list[int]:
    """Revoke it, and the promotions of its corrections. Return the copies that they had."""
    ids = db.column(_WITH_FOLLOWERS, id=promotion_id)
    items = db.rows(_UNCOPY, ids=ids)
    store.unlink(db, Edge.SAME_AS, [(item["copy_id"], item["memory_id"]) for item in items])
    db.execute(_REVOKE_EMPTY, ids=[*ids, *(item["promotion_id"] for item in items)], by=by, reason=reason)
    decline(db, ids, by=None, reason="The promotion that it follows was revoked.")
    return [item["copy_id"] for item in items]


def close_outdated(db: Db, memory_ids: Sequence[int]) -> None:
    """A correction that was proposed in a copy's place is no longer proposed once it is out of date itself."""
    if ids := db.column(_OUTDATED_FOLLOWERS, ids=memory_ids):
        decline(db, ids, by=None, reason="The correction that it proposed is no longer live.")


def move_promotions(db: Db, old_shelf: int, new_shelf: int) -> None:
    """When projects merge, they follow the memories that they propose. No promotion leads to a project."""
    db.execute(
        "UPDATE promotions SET from_shelf_id = %(new)s WHERE from_shelf_id = %(old)s", old=old_shelf, new=new_shelf
    )


def forget_memories(db: Db, memory_ids: Collection[int], *, by: str | None) -> int:
    """Take memories that are being deleted out of the record. Return how many promotions that ends."""
    of_sources = db.column(_DROP_ITEMS, ids=list(memory_ids))
    of_copies = db.column(_DROP_COPIES, ids=list(memory_ids))
    db.execute(_DROP_REASONS, ids=of_sources)  # they may quote the memories
    emptied = db.column(_WITHOUT_ITEMS, ids=of_sources)
    return (
        decline(db, emptied, by=None, reason="What it proposed was deleted.")
        + db.execute(_REVOKE_EMPTY, ids=of_sources, by=by, reason="What it promoted was deleted.")
        + db.execute(_REVOKE_EMPTY, ids=of_copies, by=by, reason="Its copy was deleted.")
    )
