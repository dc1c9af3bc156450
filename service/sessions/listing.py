"""Sessions, listed and described."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import orjson

from service.catalog import Db, Row
from service.foundation.content import Json
from service.grants import Grant
from service.grants.cursors import Cursors
from service.grants.grant import VISIBLE
from service.runtime import Runtime
from service.sessions.access import require_session, session_shelves
from service.sessions.choosing import sessions_where
from service.sessions.records import SOURCE_ORDER
from service.sessions.sharing import Visibility

_PAGE = """
SELECT *, (SELECT projects FROM shelves WHERE id = shelf_id) FROM sessions session
WHERE {} AND (started_at, uid) < (%(after_start)s::text::timestamptz, %(after_uid)s)
ORDER BY started_at DESC, uid DESC LIMIT %(limit)s
"""
_DIGESTS = """
SELECT session_id, branches[cardinality(branches)] AS branch, automated, nullif(outcome, '') AS outcome,
       files AS files_changed, commits, pull_requests, open_tasks
FROM digests WHERE session_id = ANY(%(ids)s::int8[])
"""
_SUBAGENTS = f"""
SELECT session.parent_uid, session.owner, session.uid
FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE session.corpus = %(corpus)s AND session.parent_uid = ANY(%(uids)s::text[]) AND {VISIBLE}
ORDER BY session.started_at, session.id
"""
_NO_DIGEST = {
    "branch": None,
    "automated": False,
    "outcome": None,
    **dict.fromkeys(("files_changed", "commits", "pull_requests", "open_tasks"), ()),
}

_SOURCES = f"""
SELECT session_id, edition AS source_generation, events, durable_through
FROM sources WHERE session_id = ANY(%(ids)s::int8[]) ORDER BY {SOURCE_ORDER}
"""

_COVERAGE = f"""
SELECT edition AS source_generation, events, quarantined, redactions, progress.*, passages.*
FROM sources source,
LATERAL (
    SELECT coalesce(sum(stored.accepted) FILTER (WHERE chunked), 0)::int8 AS chunked,
           coalesce(sum(stored.accepted) FILTER (WHERE archived), 0)::int8 AS archived
    FROM batches, LATERAL (
        SELECT CASE WHEN source.quarantined = 0 THEN cardinality(sequences) ELSE (
            SELECT count(kind) FROM events WHERE source_id = source.id AND sequence = ANY(sequences)
        ) END AS accepted
    ) stored WHERE source_id = source.id
) progress,
LATERAL (
    SELECT count(*) AS passages, count(*) FILTER (WHERE NOT needs_vector OR (
        SELECT true FROM vectors WHERE passage_id = passages.id
            AND generation_id = (SELECT id FROM generations WHERE corpus = %(corpus)s AND active)
    )) AS embedded
    FROM passages WHERE source_id = source.id
) passages
WHERE session_id = %(id)s ORDER BY {SOURCE_ORDER}
"""

_WORKING_MEMORY = """
SELECT state, as_of, derived, invalidated_at FROM working_memories WHERE session_id = %(id)s
ORDER BY invalidated_at IS NULL DESC, derived AND invalidated_at IS NULL, as_of DESC, id DESC LIMIT 21
"""


def list_sessions(
    runtime: Runtime,
    grant: Grant,
    *,
    projects: Sequence[str] | None = None,
    limit: int,
    cursor: str | None = None,
    **filters: Any,
) -> Json:
    """The most recently started come first. A cursor remembers its listing's projects and filters."""
    cursors = Cursors(runtime.catalog, grant, "sessions by filter")
    filters = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in filters.items()}
    projects, filters, start, uid = cursors.read(cursor) if cursor is not None else (projects, filters, "infinity", "")
    with runtime.catalog.reading() as db:
        condition, params = sessions_where(grant, session_shelves(db, grant, projects), filters)
        rows = db.rows(_PAGE.format(condition), **params, after_start=start, after_uid=uid, limit=limit + 1)
        last = rows[limit - 1] if len(rows) > limit else None
        return {
            "total": db.value(f"SELECT count(*) FROM sessions session WHERE {condition}", **params),
            "sessions": _described(db, grant, rows[:limit]),
            "next_cursor": last and cursors.make([projects, filters, last["started_at"].isoformat(), last["uid"]]),
        }


def get_session(runtime: Runtime, grant: Grant, *, session_uid: str, projects: Sequence[str] | None = None) -> Json:
    with runtime.catalog.reading() as db:
        session = require_session(db, grant, session_uid, projects)
        entries = [
            {**row, "state": orjson.Fragment(row["state"])} for row in db.rows(_WORKING_MEMORY, id=session["id"])
        ]
        return {
            "session": _described(db, grant, [session])[0],
            "coverage": db.rows(_COVERAGE, id=session["id"], corpus=grant.corpus),
            "working_memory": entries[0]["state"] if entries else None,
            "working_memory_history": entries[1:],
        }


def _described(db: Db, grant: Grant, sessions: Sequence[Row]) -> list[Json]:
    shown = ("title", "harness", "owner", "task_ids", "first_timestamp", "last_timestamp", "events")
    described = {
        session["id"]: {
            "session_uid": session["uid"],
            "parent_session_uid": session["parent_uid"],
            "project_ids": session["projects"],
            "visibility": Visibility.of(session),
            **{name: session[name] for name in shown},
            **_NO_DIGEST,
            "subagents": [],
            "sources": [],
        }
        for session in sessions
    }
    for source in db.rows(_SOURCES, ids=list(described)):
        described[source.pop("session_id")]["sources"].append(source)
    for digest in db.rows(_DIGESTS, ids=list(described)):
        described[digest.pop("session_id")].update(digest)
    by_uid = {session["session_uid"]: session for session in described.values()}
    for child in db.rows(_SUBAGENTS, uids=list(by_uid), **grant.params):
        if (parent := by_uid[child["parent_uid"]])["owner"] == child["owner"]:
            parent["subagents"].append(child["uid"])
    return list(described.values())
