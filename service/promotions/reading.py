"""Promotions as their proposers and approvers see them."""

from collections.abc import Sequence

from service.catalog import LARGEST_INTEGER, Db, Row
from service.foundation.content import Json
from service.foundation.errors import NotFound
from service.grants import Grant, Role
from service.grants.cursors import Cursors
from service.grants.grant import IN_GRANTED_PROJECTS, VISIBLE
from service.memories.scopes import scope_sql
from service.promotions.evidence import with_evidence
from service.runtime import Runtime

_OF_CORPUS = f"""
SELECT promotion.*, {scope_sql()} AS from_scope,
       (SELECT {scope_sql("wider")} FROM shelves wider WHERE id = promotion.to_shelf_id) AS to_scope,
       (SELECT uid FROM promotions WHERE id = promotion.follows_id) AS follows
FROM promotions promotion JOIN shelves shelf ON shelf.id = promotion.from_shelf_id WHERE promotion.corpus = %(corpus)s
"""

# Approvers also see proposals from a personal scope, and those of a project's private memories to the organisation,
# since proposing is how their owner shows them.
_SELECT = f"""{_OF_CORPUS} AND (%(approver)s OR %(principal)s = ANY(promotion.proposer || promotion.seconded_by))
    AND ({VISIBLE} OR shelf.projects = '{{}}' OR (
        {IN_GRANTED_PROJECTS} AND (SELECT owner FROM shelves wider WHERE id = promotion.to_shelf_id) = ''
    ))
"""

_PAGE = f"""{_SELECT} AND promotion.id < %(before)s::int8 AND (%(state)s::text IS NULL OR state = %(state)s)
ORDER BY promotion.id DESC LIMIT %(limit)s
"""

# Of the wordings that an item corrects, only one that has itself been put to the approvers is shown.
_ITEMS = """
SELECT item.promotion_id, memory.uid, memory.content, memory.status, NOT still_stands(item.memory_id) AS outdated,
       (SELECT uid FROM memories WHERE id = item.copy_id) AS copy,
       (SELECT content FROM memories old WHERE corrected_into = item.memory_id
            AND EXISTS (SELECT FROM promotion_items WHERE memory_id = old.id) ORDER BY id LIMIT 1) AS corrects
FROM promotion_items item, LATERAL (SELECT uid, content, status FROM memories WHERE id = item.memory_id LIMIT 1) memory
WHERE item.promotion_id = ANY(%(ids)b::int8[]) ORDER BY item.position
"""

_SHOWN = (
    *("state", "from_scope", "to_scope", "proposer", "extension_id", "proposed_at", "follows"),
    *("decided_by", "decided_at", "reason", "approval_reason", "revoked_by", "revoked_at"),
)


def require_promotion(db: Db, grant: Grant, uid: str) -> Row:
    if promotion := db.row(f"{_SELECT} AND promotion.uid = %(uid)s", uid=uid, **_viewer(grant)):
        return promotion
    raise NotFound("There is no such promotion.")


def get_promotion(db: Db, grant: Grant, uid: str) -> Json:
    """A token that can't read gets no text, and no reason either, since that may quote it."""
    (promotion,) = with_evidence(db, grant, described(db, [require_promotion(db, grant, uid)]))
    if Role.READ not in grant.roles:
        items = [{name: item[name] for name in ("uid", "status", "outdated")} for item in promotion["items"]]
        return {**promotion, "items": items, "reason": None, "approval_reason": None}
    return promotion


def visible_promotions(db: Db, grant: Grant) -> list[Row]:
    return db.rows(f"{_SELECT} ORDER BY promotion.id", **_viewer(grant))


def promotion_by_uid(db: Db, corpus: str, uid: str) -> Row:
    """For the service's own use: it asks nobody's grant."""
    return db.one(f"{_OF_CORPUS} AND promotion.uid = %(uid)s", corpus=corpus, uid=uid)


def list_promotions(
    runtime: Runtime, grant: Grant, *, state: str | None = None, limit: int, cursor: str | None = None
) -> Json:
    cursors = Cursors(runtime.catalog, grant, "promotions")
    state, before = cursors.read(cursor) if cursor is not None else (state, LARGEST_INTEGER)
    with runtime.catalog.reading() as db:
        rows = db.rows(_PAGE, state=state, before=before, limit=limit + 1, **_viewer(grant))
        return {
            "promotions": with_evidence(db, grant, described(db, rows[:limit])),
            "next_cursor": cursors.make([state, rows[limit - 1]["id"]]) if len(rows) > limit else None,
        }


def described(db: Db, promotions: Sequence[Row]) -> list[Json]:
    shown = {
        row["id"]: {"promotion_id": row["uid"], **{name: row[name] for name in _SHOWN}, "items": [], "copies": []}
        for row in promotions
    }
    for item in db.rows(_ITEMS, ids=list(shown)):
        promotion = shown[item.pop("promotion_id")]
        if copy := item.pop("copy"):
            promotion["copies"].append(copy)
        promotion["items"].append({**item, "copied": copy is not None})
    return list(shown.values())


def _viewer(grant: Grant) -> dict[str, object]:
    return {**grant.params, "approver": Role.APPROVE in grant.roles}
