"""Memories as they are exported: whole, oldest first, and each with its links to older ones of its scope."""

from dataclasses import fields

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant
from service.grants.cursors import Cursors
from service.grants.grant import VISIBLE
from service.memories.lessons import IN_A_PERSONS_HANDS
from service.memories.reading import describe
from service.memories.restoring import CORRECTED_INTO, MERGED_INTO
from service.memories.scopes import IS_PRIVATE, scope_sql
from service.memories.store import Episode
from service.runtime import Runtime

MEMORIES_A_PAGE = 500
EXPORTED = (
    *("uid", "scope", *(field.name for field in fields(Episode))),
    *("author", "status", "status_reason", "level", "created_at", "revised_at", "sessions"),
)

# What an end user only reads is in the export of the token itself.
_SHELVES = f"""
SELECT id, {scope_sql()} AS scope, {IS_PRIVATE} AS private FROM shelves shelf
WHERE holds = 'memories' AND {VISIBLE} AND %(namespace)s IN ('', owner)
"""

# With `shelf_id = shelf`, the planner may walk the primary key instead, and through every other scope's memories.
_PAGE = f"""
SELECT page.* FROM shelves shelf, LATERAL (
    SELECT id, shelf_id, stands_alone,
           EXISTS (SELECT FROM supports WHERE memory_id = memories.id AND founding) AS founded,
           CASE WHEN matter IS NOT NULL AND {IN_A_PERSONS_HANDS} THEN matter::text END AS matter
    FROM memories WHERE shelf_id <= shelf.id AND (shelf_id, id) > (shelf.id, %(after)s::int8)
    ORDER BY shelf_id, id LIMIT {MEMORIES_A_PAGE}
) page WHERE shelf.id = ANY(%(shelf_ids)s::int[]) ORDER BY page.id LIMIT {MEMORIES_A_PAGE}
"""

_LINKS = f"""
SELECT memory.id, link.type, link.outgoing, link.status_before, other.content_hash, other.created_at
FROM unnest(%(ids)b::int8[]) wanted, LATERAL (SELECT * FROM memories WHERE id = wanted LIMIT 1) memory, LATERAL (
    SELECT type, true, target_id, NULL FROM edges WHERE memory_id = memory.id
    UNION ALL SELECT type, false, memory_id, NULL FROM edges WHERE target_id = memory.id
    UNION ALL SELECT '{MERGED_INTO}', true, memory.merged_into, NULL
    UNION ALL SELECT '{MERGED_INTO}', false, id, NULL FROM memories WHERE merged_into = memory.id
    UNION ALL SELECT '{CORRECTED_INTO}', true, memory.corrected_into, memory.correction ->> 'status'
    UNION ALL SELECT '{CORRECTED_INTO}', false, id, correction ->> 'status'
              FROM memories WHERE corrected_into = memory.id
) link (type, outgoing, other_id, status_before), LATERAL (SELECT * FROM memories WHERE id = other_id LIMIT 1) other
WHERE other_id < memory.id AND other.shelf_id = memory.shelf_id ORDER BY other_id, link.type
"""


def exported_shelves(db: Db, grant: Grant) -> dict[int, Json]:
    """By id, how an export names each: its `scope`, and whether it is one person's `private` part of a project."""
    return {shelf.pop("id"): shelf for shelf in db.rows(_SHELVES, **grant.params)}


def export_memories(runtime: Runtime, grant: Grant, *, cursor: str | None = None) -> Json:
    cursors = Cursors(runtime.catalog, grant, "exported memories")
    (after,) = cursors.read(cursor) if cursor is not None else (0,)
    with runtime.catalog.reading() as db:
        places = exported_shelves(db, grant)
        rows = db.rows(_PAGE, shelf_ids=list(places), after=after)
        page = {row.pop("id"): places[row.pop("shelf_id")] | row for row in rows}
        memories = {
            memory_id: {**{name: memory[name] for name in EXPORTED}, **page[memory_id], "links": []}
            for memory_id, memory in describe(db, grant, list(page)).items()
            # A lesson is learned again from the sessions, but what a person has made of it can't be.
            if memory["origin"] != "learned" or page[memory_id]["matter"]
        }
        for link in db.rows(_LINKS, ids=list(memories)):
            memories[link.pop("id")]["links"].append(link)
    has_more = len(page) == MEMORIES_A_PAGE
    return {"memories": list(memories.values()), "next_cursor": cursors.make([max(page)]) if has_more else None}
