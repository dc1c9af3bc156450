"""Session search: which sessions it covers, and its hits with their citations and surroundings."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

from service.catalog import Db, Row
from service.catalog.parameters import array, unseen
from service.catalog.reader import Reader
from service.foundation.content import Json
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.passages.voices import Voice
from service.runtime import Runtime
from service.search.gathering.filters import Filters
from service.search.pipeline import Search, run_search
from service.search.understanding.query_vector import QueryVector
from service.sessions.access import session_shelves
from service.sessions.choosing import sessions_where
from service.sessions.fixes import fixes_for
from service.sessions.freshness import wait_for_own_messages
from service.sessions.metadata import METADATA, passages_with

# A session's id, or the start of one, as people copy it from a listing.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_START_OF_A_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f-]{0,26})?")
_COULD_BE_AN_ID = re.compile(r"(?=.*\d)[\w:.-]{8,}")

_ABOUT_SESSION = ("title", "owner", "harness", "task_ids", "first_timestamp", "last_timestamp")

_SESSION_IDS = """
SELECT id FROM sessions WHERE corpus = %(corpus)s AND uid = ANY(%(uids)s::text[]) AND namespace = %(namespace)s
"""

# Each LATERAL has a LIMIT so that it stays a lookup by key, whatever the planner believes about the tables' sizes.
_HITS = f"""
SELECT passage.*, session.*, event.*, (SELECT edition FROM sources WHERE id = passage.source_id)
FROM unnest({unseen("ids", "int8[]")}) wanted,
LATERAL (
    SELECT id, chunk_id, session_id, source_id, sequence, turn, voice, said_at, omitted_chars, text
    FROM passages WHERE id = wanted LIMIT 1
) passage,
LATERAL (
    SELECT uid, title, session.owner, harness, task_ids, first_timestamp, last_timestamp, shelf.projects
    FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
    WHERE session.id = passage.session_id AND session.erased_at IS NULL AND {VISIBLE} LIMIT 1
) session,
LATERAL (
    SELECT event_id, byte_start, byte_end, {METADATA} AS metadata FROM events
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
    role: str | None = None,
    owner: str | None = None,
    branch: str | None = None,
    file: str | None = None,
    automated: bool | None = None,
    has_project: bool | None = None,
    exclude_sessions: Sequence[str] = (),
    time_zone: tzinfo = UTC,
    metadata: Json | None = None,
) -> Json:
    vector = QueryVector(runtime, query)
    with Reader(runtime.catalog) as reader:
        wait_for_own_messages(reader, grant, runtime.settings.deadline_factor)
        shelves = session_shelves(reader.db, grant, projects)
        if not session_uid and (named := _session_named_by(reader.db, grant, shelves, query)) and named["title"]:
            session_uid, query = named["uid"], named["title"].replace('"', " ")
            vector = QueryVector(runtime, query)
        session_uid = session_uid and _whole_id(reader.db, grant, shelves, session_uid)
        excluded = [_whole_id(reader.db, grant, shelves, uid) for uid in exclude_sessions]
        wanted = {"uid": session_uid, "owner": owner, "branch": branch, "file": file}
        wanted_kind = {"automated": automated, "has_project": has_project}
        filters = Filters(
            since=since,
            until=until,
            voices=[voice for voice in Voice if voice.kind in kinds] if kinds else None,
            sessions=_sessions_to_keep(reader.db, grant, shelves, wanted | wanted_kind),
            excluded_sessions=_session_ids(reader.db, grant, excluded),
            passages=passages_with(reader.db, shelves, metadata) if metadata else None,
            role=role,
        )
        search = Search(query, vector, grant.corpus, projects or grant.projects, shelves, filters, limit, time_zone)
        hits = run_search(runtime, reader, search)
        while passage_ids := hits.next_to_read():
            hits.add(_read_hits(reader.db, grant, passage_ids, context))
        found = hits.explained()
        fixes = fixes_for(reader.db, shelves, found)
    results = [_result(grant.corpus, hit, fixes.get(hit["id"])) for hit in found]
    return {**hits.how_found, "results": results, **({"sessions": _by_session(results)} if group_sessions else {})}


def _sessions_to_keep(db: Db, grant: Grant, shelves: Sequence[Row], wanted: Json) -> list[int] | None:
    """The ids of the shelves' sessions that meet every condition that is given, or None if none is given."""
    if all(value is None for value in wanted.values()):
        return None
    condition, params = sessions_where(grant, shelves, wanted)
    return db.value(f"SELECT array_agg(session.id) FROM sessions session WHERE {condition}", **params) or []


def _session_named_by(db: Db, grant: Grant, shelves: Sequence[Row], query: str) -> Row | None:
    if not _COULD_BE_AN_ID.fullmatch(query.strip()):
        return None
    condition, params = sessions_where(grant, shelves, {"uid_prefix": query.strip()})
    return db.row(f"SELECT uid, title FROM sessions session WHERE {condition} ORDER BY length(uid) LIMIT 1", **params)


def _whole_id(db: Db, grant: Grant, shelves: Sequence[Row], uid: str) -> str:
    """A UUID may be named by its start. No other id may, since `run-1` is also the start of `run-12`."""
    named = _session_named_by(db, grant, shelves, uid) if _START_OF_A_UUID.fullmatch(uid) else None
    return named["uid"] if named and _UUID.fullmatch(named["uid"]) else uid


def _session_ids(db: Db, grant: Grant, uids: Sequence[str]) -> list[int]:
    return db.column(_SESSION_IDS, uids=list(uids), **grant.params) if uids else []


def _read_hits(db: Db, grant: Grant, ids: list[int], context: int) -> dict[int, Row]:
    """Those of the passages that the caller may see, by id, each with `context` passages before and after it."""
    hits = {row["id"]: {**row, "before": [], "after": []} for row in db.rows(_HITS, ids=array(ids), **grant.params)}
    if context:
        for beside in db.rows(_CONTEXT, ids=array(hits), each_side=context):
            hits[beside["id"]][beside["side"]].append(beside)
    return hits


def _result(corpus: str, hit: Row, fix: Json | None) -> Json:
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
        # A passage with no time of its own or near it is dated by its arrival, which is after all that is dated.
        "undated": hit["last_timestamp"] is None or hit["said_at"] > hit["last_timestamp"],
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
        "session": {name: hit[name] for name in _ABOUT_SESSION},
        "metadata": hit["metadata"],
        "fix": fix,
    }


def _by_session(results: Sequence[Json]) -> list[Json]:
    groups: dict[str, Json] = {}
    for result in results:
        group = {"session_uid": result["session_uid"], "best_fused": result["explain"]["fused"], "chunk_ids": []}
        groups.setdefault(result["session_uid"], group)["chunk_ids"].append(result["chunk_id"])
    return list(groups.values())
