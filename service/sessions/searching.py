"""Session search: retrieval's hits, with their citations and surroundings."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from service.catalog import Db, Row
from service.foundation.content import Json
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.passages.voices import Voice
from service.runtime import Runtime
from service.search.filters import Filters
from service.search.retrieval import Search, retrieve
from service.search.sql import array, unseen
from service.sessions.access import session_shelves, visible_session

NO_SESSION = 0

# Each LATERAL has a LIMIT so that it stays a lookup by key, whatever the planner believes about the tables' sizes.
_HITS = f"""
SELECT passage.*, session.*, event.*, (SELECT edition FROM sources WHERE id = passage.source_id)
FROM unnest({unseen("ids", "int8[]")}) wanted,
LATERAL (
    SELECT id, chunk_id, session_id, source_id, sequence, turn, voice, said_at, omitted_chars, text
    FROM passages WHERE id = wanted LIMIT 1
) passage,
LATERAL (
    SELECT uid, title, harness, task_ids, first_timestamp, last_timestamp, shelf.projects
    FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
    WHERE session.id = passage.session_id AND session.erased_at IS NULL AND {VISIBLE} LIMIT 1
) session,
LATERAL (
    SELECT event_id, byte_start, byte_end FROM events
    WHERE (source_id, sequence) = (passage.source_id, passage.sequence) LIMIT 1
) event
"""

_EACH_SIDE = unseen("each_side", "int8")
_BESIDE = """(
    SELECT '{side}' AS side, chunk_id, voice, text, sequence, piece FROM passages
    WHERE source_id = hit.source_id AND (sequence, piece) {compared} (hit.sequence, hit.piece)
    ORDER BY sequence {order}, piece {order} LIMIT {limit}
)"""

_CONTEXT = f"""
SELECT hit.id, beside.*, event.*
FROM passages hit,
LATERAL (
    {_BESIDE.format(side="before", compared="<", order="DESC", limit=_EACH_SIDE)}
    UNION ALL {_BESIDE.format(side="after", compared=">", order="ASC", limit=_EACH_SIDE)}
) beside,
LATERAL (
    SELECT byte_start, byte_end FROM events WHERE (source_id, sequence) = (hit.source_id, beside.sequence) LIMIT 1
) event
WHERE hit.id = ANY({unseen("ids", "int8[]")}) ORDER BY beside.sequence, beside.piece
"""


def search_sessions(
    runtime: Runtime,
    grant: Grant,
    *,
    query: str,
    projects: Sequence[str] | None = None,
    limit: int = 10,
    context: int = 1,
    group_sessions: bool = False,
    since: datetime | None = None,
    until: datetime | None = None,
    session_uid: str | None = None,
    kinds: Sequence[str] | None = None,
) -> Json:
    def plan(db: Db) -> Search:
        voices = [voice for voice in Voice if voice.kind in kinds] if kinds else None
        filters = Filters(since, until, _session_id(db, grant, session_uid) if session_uid else None, voices)
        shelves = session_shelves(db, grant, projects)
        return Search(query, projects or grant.projects, shelves, filters, limit, partial(_read_hits, grant, context))

    hits, how = retrieve(runtime, grant, plan)
    results = [_result(grant.corpus, hit) for hit in hits]
    return {**how, "results": results, **({"sessions": _by_session(results)} if group_sessions else {})}


def _session_id(db: Db, grant: Grant, session_uid: str) -> int:
    session = visible_session(db, grant, session_uid)
    return session["id"] if session else NO_SESSION


def _read_hits(grant: Grant, context: int, db: Db, ids: list[int]) -> dict[int, Row]:
    hits = {row["id"]: {**row, "before": [], "after": []} for row in db.rows(_HITS, ids=array(ids), **grant.params)}
    if context:
        for beside in db.rows(_CONTEXT, ids=array(hits), each_side=context):
            hits[beside["id"]][beside["side"]].append(beside)
    return hits


def _result(corpus: str, hit: Row) -> Json:
    source = {"session_uid": hit["uid"], "source_generation": hit["edition"]}

    def passage(row: Row) -> Json:
        locator = {"access_domain": corpus, **source, "byte_start": row["byte_start"], "byte_end": row["byte_end"]}
        return {
            "chunk_id": row["chunk_id"],
            "kind": Voice(row["voice"]).kind,
            "preview": row["text"],
            "locator": [locator],
        }

    return {
        **passage(hit),
        "session_uid": hit["uid"],
        "turn_id": f"{hit['edition']}:{hit['turn']}",
        "project_ids": hit["projects"],
        "role": Voice(hit["voice"]).name.lower(),
        "timestamp": hit["said_at"],
        "truncated": hit["omitted_chars"] > 0,
        "omitted_chars": hit["omitted_chars"],
        "explain": hit["explain"],
        "context": {side: list(map(passage, hit[side])) for side in ("before", "after")},
        "citation": {
            **source,
            "first_sequence": hit["sequence"],
            "last_sequence": hit["sequence"],
            "event_ids": [hit["event_id"]],
        },
        "session": {name: hit[name] for name in ("title", "harness", "task_ids", "first_timestamp", "last_timestamp")},
    }


def _by_session(results: Sequence[Json]) -> list[Json]:
    groups: dict[str, Json] = {}
    for result in results:
        group = {"session_uid": result["session_uid"], "best_fused": result["explain"]["fused"], "chunk_ids": []}
        groups.setdefault(result["session_uid"], group)["chunk_ids"].append(result["chunk_id"])
    return list(groups.values())
