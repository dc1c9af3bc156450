"""The record of promotions, which is what makes a copy follow its source. It is restored after the memories."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from service.catalog import Db, Row
from service.foundation.content import Json
from service.grants import Grant, Role
from service.memories import proposals, store
from service.memories.restoring import Key, stand_ins
from service.memories.scopes import ORG, ensure_scope, lock_every_scope, require_change_allowed, require_wider
from service.memories.settling import settle
from service.promotions.reading import visible_promotions

_ITEMS = """
SELECT promotion_id, source.content_hash, source.created_at, copy.created_at AS copy_created_at,
       coalesce(copy.stands_alone, false) AS copy_stands_alone
FROM promotion_items JOIN memories source ON source.id = memory_id LEFT JOIN memories copy ON copy.id = copy_id
WHERE promotion_id = ANY(%(ids)b::int8[]) ORDER BY position
"""


def export_promotions(db: Db, grant: Grant, places: Mapping[int, Json]) -> list[Json]:
    """Those between the exported shelves. An approver also sees others' personal ones, but not their sources."""
    visible = visible_promotions(db, grant)
    promotions = [each for each in visible if each["from_shelf_id"] in places and each["to_shelf_id"] in places]
    items: defaultdict[int, list[Row]] = defaultdict(list)
    for item in db.rows(_ITEMS, ids=[each["id"] for each in promotions]):
        items[item.pop("promotion_id")].append(item)
    return [
        {
            **{name: each[name] for name in ("uid", "from_scope", "to_scope", "follows", *proposals.RECORDED)},
            "private": places[each["from_shelf_id"]]["private"],
            "items": items[each["id"]],
        }
        for each in promotions
    ]


def restore_promotions(db: Db, grant: Grant, promotions: Sequence[Json]) -> int:
    lock_every_scope(db, grant.corpus)
    restored = [pairs for each in promotions if (pairs := _restore(db, grant, each)) is not None]
    # A source may have been corrected here since it came.
    settle(db, grant.corpus, [copy_id for pairs in restored for _, copy_id in pairs if copy_id])
    return len(restored)


def _restore(db: Db, grant: Grant, promotion: Json) -> list[tuple[int, int | None]] | None:
    """Return its sources, each with its copy. None if it is here already, or if its memories are not."""
    require_wider(promotion["to_scope"], promotion["from_scope"])
    source = ensure_scope(db, grant, promotion["from_scope"], private=promotion["private"])
    target = ensure_scope(db, grant, promotion["to_scope"])
    state, items = promotion["state"], promotion["items"]
    known = proposals.as_restored(db, grant.corpus, promotion["uid"])
    if known and not (state != "proposed" and _is_open(known, grant, source, target)):
        return None
    sources = stand_ins(db, [Key(source, item["content_hash"], item["created_at"]) for item in items])
    copies = stand_ins(db, [Key(target, item["content_hash"], item["copy_created_at"]) for item in items])
    pairs: dict[int, int | None] = {}
    for item, memory, copy in zip(items, sources, copies, strict=True):
        if memory and copy and state == "applied" and item["copy_created_at"]:
            _tie(db, grant, promotion, item, copy)
            pairs[memory["id"]] = copy["id"]
        elif memory:
            pairs.setdefault(memory["id"], None)
    if (items and not pairs) or (state == "applied" and not any(pairs.values())):
        return None
    if state == "proposed" and len(proposals.covering(db, list(pairs), target)) == len(pairs):
        return None
    proposals.restore(db, grant.corpus, _vouched_for(promotion, grant), source, target, pairs)
    return list(pairs.items())


def _is_open(known: Row, grant: Grant, source: int, target: int) -> bool:
    """Whether it came with an earlier export, and still waits for a decision that this caller may bring."""
    may_close = Role.APPROVE in grant.roles or known["proposer"] == grant.principal
    return may_close and (known["state"], known["from_shelf_id"], known["to_shelf_id"]) == ("proposed", source, target)


def _tie(db: Db, grant: Grant, promotion: Json, item: Json, copy: Row) -> None:
    """Whoever can delete the source can then take the copy away, so it must be theirs to change, or say that it is."""
    if (copy["author"], copy["source"]) != (grant.principal, proposals.source_of_copies(promotion["uid"])):
        require_change_allowed(grant, promotion["to_scope"])
    if copy["created_at"] == item["copy_created_at"] and not item["copy_stands_alone"]:
        store.rest_on_its_source(db, copy["id"])


def _vouched_for(promotion: Json, grant: Grant) -> Json:
    """Only an admin can put on record what somebody else did."""
    if Role.ADMIN in grant.roles:
        return promotion
    may_decide = Role.APPROVE in grant.roles or promotion["to_scope"] != ORG
    deciders = {
        name: f"an import by {grant.principal}"
        for name in ("decided_by", "revoked_by")
        if promotion[name] and not (may_decide and promotion[name] == grant.principal)
    }
    return promotion | deciders | {"proposer": grant.principal, "seconded_by": []}
