"""Memories as a caller sees them: one, a list, or the answer to a search."""

from collections.abc import Sequence

from service.catalog import LARGEST_INTEGER, Db, Row
from service.catalog.reader import Reader
from service.foundation.content import Json
from service.foundation.errors import NotFound
from service.grants import Grant, Role
from service.grants.cursors import Cursors
from service.grants.grant import VISIBLE
from service.memories import corrections, lineage
from service.memories.scopes import IS_PRIVATE, memory_shelves, readable_sql, scope_sql, shelves_of_scope
from service.memories.store import LIVE_STATUSES, Status
from service.runtime import Runtime
from service.search.gathering.filters import Filters
from service.search.pipeline import Search, run_search
from service.search.understanding.query_vector import QueryVector

LINKS_SHOWN = 200
EVIDENCE_SHOWN = 10
_NO_SUCH_MEMORY = "There is no such memory. It may have been deleted."

_SUPPORT = """(
    SELECT * FROM supports WHERE memory_id = ANY(ARRAY(
        WITH RECURSIVE origin (id) AS (SELECT memory.id UNION SELECT unnest({origins}) FROM origin) TABLE origin
    ))
)"""
_SOURCES = "ARRAY(SELECT memory_id FROM promotion_items WHERE copy_id = origin.id)"
_CORRECTED = "ARRAY(SELECT id FROM memories WHERE corrected_into = origin.id)"

# The support behind the row `memory`. A promoted copy also rests on what its source does, and that on its own source.
SUPPORT = _SUPPORT.format(origins=_SOURCES)
# Readers also see the sessions behind what a memory corrects. Those are no evidence for the new wording.
_HISTORY_OF_SUPPORT = _SUPPORT.format(origins=f"{_SOURCES} || {_CORRECTED}")

# The session of the row `support`, if the caller may see it. Given a plain join, a prepared plan starts from the
# shelves instead, and walks all their sessions for each memory.
SUPPORTING_SESSION = f"""LATERAL (
    SELECT * FROM sessions WHERE id = support.session_id AND erased_at IS NULL
        AND (SELECT {VISIBLE} FROM shelves shelf WHERE id = sessions.shelf_id) LIMIT 1
)"""

_FIND = f"""
SELECT memory.id, memory.uid, memory.shelf_id, memory.author, memory.status, memory.content, {scope_sql()} AS scope,
       shelf.owner AS shelf_owner, (SELECT uid FROM memories WHERE id = memory.merged_into) AS merged_into
FROM (SELECT * FROM memories WHERE uid = ANY(%(uids)s::text[]) AND {readable_sql()} OFFSET 0) memory
JOIN shelves shelf ON shelf.id = memory.shelf_id WHERE {VISIBLE}
"""

_ORIGIN = "CASE WHEN matter IS NULL THEN 'stated' ELSE 'learned' END"

_IS_CHOSEN = f"coalesce(pinned = %(pinned)s::bool, true) AND coalesce({_ORIGIN} = %(origin)s::text, true)"

_DESCRIBE = f"""
SELECT memory.id, uid, (SELECT {scope_sql()} FROM shelves shelf WHERE id = memory.shelf_id) AS scope, content, source,
       author, importance, confidence, decay, decayed(confidence, decay, revised_at) AS effective_confidence, entities,
       pinned, status, status_reason, level, created_at, revised_at, kind,
       {_ORIGIN} AS origin, (SELECT {IS_PRIVATE} FROM shelves shelf WHERE id = memory.shelf_id) AS private,
       ARRAY(
           SELECT json_build_object('session_uid', session.uid, 'source_generation', edition,
                                    'first_sequence', first_sequence, 'last_sequence', last_sequence)
           FROM {SUPPORT} support, {SUPPORTING_SESSION} session WHERE edition IS NOT NULL
           ORDER BY session.started_at DESC LIMIT {EVIDENCE_SHOWN}
       ) AS evidence,
       ARRAY(
           SELECT session.uid
           FROM (SELECT DISTINCT session_id FROM {_HISTORY_OF_SUPPORT} history) support, {SUPPORTING_SESSION} session
           ORDER BY session.id
       ) AS sessions
FROM unnest(%(ids)b::int8[]) WITH ORDINALITY wanted (id, position),
LATERAL (SELECT * FROM memories WHERE id = wanted.id AND {readable_sql()} LIMIT 1) memory ORDER BY position
"""

_EDGES = f"""
SELECT edge.type, other.uid FROM edges edge, LATERAL (
    SELECT uid FROM memories JOIN shelves shelf ON shelf.id = shelf_id WHERE memories.id = edge.{{far}} AND {{visible}}
        AND {readable_sql()} LIMIT 1
) other WHERE edge.{{near}} = %(id)s LIMIT {LINKS_SHOWN}
"""
_OUTGOING = _EDGES.format(near="memory_id", far="target_id", visible=VISIBLE)
_INCOMING = _EDGES.format(near="target_id", far="memory_id", visible=VISIBLE)

# The range on `shelf_id` forces the scope's own index. Given `shelf_id = shelf`, the planner may walk the primary key
# instead, through every other scope's memories.
_PAGE = f"""
SELECT page.* FROM unnest(%(shelf_ids)s::int[]) shelf, LATERAL (
    SELECT id FROM memories
    WHERE shelf_id >= shelf AND (shelf_id, id) < (shelf, %(before)s::int8) AND status = ANY(%(statuses)s::text[])
        AND {_IS_CHOSEN} AND {readable_sql()}
    ORDER BY shelf_id DESC, id DESC LIMIT %(limit)s
) page ORDER BY id DESC LIMIT %(limit)s
"""

_CHOSEN_PASSAGES = f"""
SELECT ARRAY(SELECT id FROM passages WHERE memory_id = ANY(ARRAY(
    SELECT id FROM memories WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND {_IS_CHOSEN}
)))
"""

_MEMORIES_OF_PASSAGES = "SELECT memory_id, id FROM passages WHERE id = ANY(%(ids)b::int8[])"


def find_memories(db: Db, grant: Grant, uids: Sequence[str]) -> dict[str, Row]:
    """Those that exist and are visible, by uid."""
    return {row["uid"]: row for row in db.rows(_FIND, uids=list(uids), **grant.params)}


def require_memory(db: Db, grant: Grant, uid: str) -> Row:
    if memory := find_memories(db, grant, [uid]).get(uid):
        return memory
    raise NotFound(_NO_SUCH_MEMORY)


def standing_for(db: Db, grant: Grant, uid: str) -> Row:
    """The memory itself or, if it was merged away, the one that now makes its statement."""
    memory = require_memory(db, grant, uid)
    return standing_for(db, grant, memory["merged_into"]) if memory["merged_into"] else memory


def get_memory(db: Db, grant: Grant, uid: str) -> Json:
    memory_id = require_memory(db, grant, uid)["id"]
    if not (memory := describe(db, grant, [memory_id]).get(memory_id)):
        raise NotFound(_NO_SUCH_MEMORY)
    outgoing, incoming = (db.rows(edges, id=memory_id, **grant.params) for edges in (_OUTGOING, _INCOMING))
    standing = lineage.from_survivor(db, memory_id)
    returning = corrections.returning_without(db, memory_id) if len(standing) == 1 else []
    return {
        **memory,
        "merged_into": standing[0]["uid"] if standing and standing[0]["id"] != memory_id else None,
        "corrected_into": standing[-1]["uid"] if len(standing) > 1 else None,
        "deletion_restores": [each["uid"] for each in returning],
        "edges": [{"type": edge["type"], "target": edge["uid"]} for edge in outgoing],
        "linked_from": [{"type": edge["type"], "source": edge["uid"]} for edge in incoming],
    }


def present_update(db: Db, grant: Grant, result: Json) -> Json:
    """A token that can't read learns only what it has just set."""
    memory = get_memory(db, grant, result["uid"])
    return memory if Role.READ in grant.roles else {name: memory[name] for name in ("uid", "pinned", "status")}


def list_memories(
    runtime: Runtime,
    grant: Grant,
    *,
    scope: str | None = None,
    status: Sequence[str] = LIVE_STATUSES,
    pinned: bool | None = None,
    origin: str | None = None,
    limit: int,
    cursor: str | None = None,
) -> Json:
    """Newest first. Without a scope, from every one in the grant. A cursor remembers its filters."""
    cursors = Cursors(runtime.catalog, grant, "memories by filter")
    filters = {"statuses": list(map(str, status)), "pinned": pinned, "origin": origin}
    scope, filters, before = cursors.read(cursor) if cursor is not None else (scope, filters, LARGEST_INTEGER)
    with runtime.catalog.reading() as db:
        shelves = (
            shelves_of_scope(db, grant, scope) if scope else [row["id"] for row in memory_shelves(db, grant, None)]
        )
        page = db.rows(_PAGE, shelf_ids=shelves, before=before, limit=limit + 1, **filters, **grant.params)
        ids = [row["id"] for row in page[:limit]]
        return {
            "memories": list(describe(db, grant, ids).values()),
            "next_cursor": cursors.make([scope, filters, ids[-1]]) if len(page) > limit else None,
        }


def search_memories(
    runtime: Runtime,
    grant: Grant,
    *,
    query: str,
    project_id: str | None = None,
    scope: str | None = None,
    status: Sequence[str] = LIVE_STATUSES,
    pinned: bool | None = None,
    origin: str | None = None,
    limit: int = 10,
    only: Sequence[Row] | None = None,
) -> Json:
    """A `project_id` takes in the wider scopes too, whereas a `scope` is searched alone.

    `only` are some of the shelves that `memory_shelves` gives.
    """
    vector, voices = QueryVector(runtime, query), {Status(name).voice for name in status}
    with Reader(runtime.catalog) as reader:
        shelves = memory_shelves(reader.db, grant, project_id) if only is None else only
        if scope:
            of_scope = shelves_of_scope(reader.db, grant, scope)
            shelves = [shelf for shelf in shelves if shelf["id"] in of_scope]
        chosen = None
        # These may be few among many, and so would miss a shortlist that was drawn from all.
        if pinned is not None or origin is not None:
            shelf_ids = [shelf["id"] for shelf in shelves]
            chosen = reader.db.value(_CHOSEN_PASSAGES, shelf_ids=shelf_ids, pinned=pinned, origin=origin)
        projects = [project_id] if project_id else grant.projects
        filters = Filters(voices=voices, passages=chosen)
        hits = run_search(runtime, reader, Search(query, vector, grant.corpus, projects, shelves, filters, limit))
        while passage_ids := hits.next_to_read():
            hits.add(_read_hits(reader.db, grant, passage_ids, status))
    answer = {**hits.how_found, "results": hits.explained()}
    if grant.is_end_user:  # A word may have been taken for one that stands only in a lesson that they may not read.
        shown, taken_for = " ".join(hit["content"] for hit in answer["results"]).lower(), answer["query"]["taken_for"]
        seen = {word: [other for other in others if other in shown] for word, others in taken_for.items()}
        answer["query"]["taken_for"] = {word: others for word, others in seen.items() if others}
    return answer


def _read_hits(db: Db, grant: Grant, passage_ids: list[int], status: Sequence[str]) -> dict[int, Row]:
    """The memories that these passages belong to and that still have one of the statuses, by passage id."""
    passage_of = {row["memory_id"]: row["id"] for row in db.rows(_MEMORIES_OF_PASSAGES, ids=passage_ids)}
    return {
        passage_of[memory_id]: memory
        for memory_id, memory in describe(db, grant, list(passage_of)).items()
        if memory["status"] in status
    }


def describe(db: Db, grant: Grant, ids: Sequence[int]) -> dict[int, Json]:
    """The memories must be known to be visible. Their support is filtered here."""
    return {row.pop("id"): row for row in db.rows(_DESCRIBE, ids=ids, **grant.params)}
