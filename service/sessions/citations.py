"""Expands a citation to the stored records."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import orjson

from service.catalog import Db, Row
from service.foundation.content import Json, compact_json
from service.foundation.errors import EvidenceIntegrity, InvalidRequest, NotFound
from service.grants import Grant
from service.grants.cursors import Cursors
from service.runtime import Runtime
from service.sessions.access import require_session
from service.sessions.events import sha256_hex
from service.sessions.records import label

PAGE_BYTES = 4 * 1024 * 1024

_OF_SOURCE = "FROM events WHERE source_id = %(source_id)s AND kind IS NOT NULL"
_IN_RANGE = f"{_OF_SOURCE} AND sequence BETWEEN %(first)s AND %(last)s"

_SOURCE = "SELECT id FROM sources WHERE session_id = %(session_id)s AND edition = %(edition)s"

_CITED = f"SELECT sequence, event_id {_IN_RANGE} ORDER BY sequence LIMIT %(limit)s"

_WIDEN = f"""
SELECT (SELECT min(sequence) FROM (
            SELECT sequence {_OF_SOURCE} AND sequence < %(first)s ORDER BY sequence DESC LIMIT %(before)s) earlier
       ) AS first,
       (SELECT max(sequence) FROM (
            SELECT sequence {_OF_SOURCE} AND sequence > %(last)s ORDER BY sequence LIMIT %(after)s) later
       ) AS last
"""

_PAGE = f"""
SELECT * FROM (
    SELECT *, lead(sequence) OVER in_order AS following,
           sum(octet_length(record)) OVER in_order - octet_length(record) AS bytes_before
    {_IN_RANGE} WINDOW in_order AS (ORDER BY sequence ROWS UNBOUNDED PRECEDING) ORDER BY sequence LIMIT %(limit)s
) page WHERE bytes_before < {PAGE_BYTES}
"""


@dataclass(frozen=True)
class RecordsCursor:
    """Where a reader is in a citation's records. A cursor is one of these."""

    session_uid: str
    source_generation: str
    first_cited: int
    last_cited: int
    next: int
    last: int
    total: int


def read_records(
    runtime: Runtime,
    grant: Grant,
    *,
    citation: Json | None = None,
    projects: Sequence[str] | None = None,
    before: int,
    after: int,
    limit: int,
    cursor: str | None = None,
) -> Json:
    cursors = Cursors(runtime.catalog, grant, "records")
    with runtime.catalog.reading() as db:
        if cursor is not None:
            position = RecordsCursor(*cursors.read(cursor))
            source_id = _source_id(db, grant, projects, position.session_uid, position.source_generation)
        elif citation is not None:
            source_id = _source_id(db, grant, projects, citation["session_uid"], citation["source_generation"])
            position = _start_reading(db, source_id, citation, before, after)
        else:
            raise InvalidRequest("citation: Missing data for required field.")
        rows = db.rows(_PAGE, source_id=source_id, first=position.next, last=position.last, limit=limit)
    following = rows[-1]["following"] if rows else None
    return {
        "records": [_record(row, position) for row in rows],
        "total": position.total,
        "complete": following is None,
        "truncated": following is not None,
        "next_cursor": following and cursors.make(astuple(replace(position, next=following))),
    }


def _source_id(db: Db, grant: Grant, projects: Sequence[str] | None, session_uid: str, edition: str) -> int:
    session = require_session(db, grant, session_uid, projects)
    if (source_id := db.value(_SOURCE, session_id=session["id"], edition=edition)) is None:
        raise NotFound("The session has no such edition (source_generation).")
    return int(source_id)


def _start_reading(db: Db, source_id: int, citation: Json, before: int, after: int) -> RecordsCursor:
    first, last = citation["first_sequence"], citation["last_sequence"]
    # Without event ids, a citation is just a range, which is how a whole session is read.
    if (event_ids := citation.get("event_ids")) is not None:
        cited = db.rows(_CITED, source_id=source_id, first=first, last=last, limit=len(event_ids) + 1)
        ends = (cited[0]["sequence"], cited[-1]["sequence"]) if cited else None
        if ends != (first, last) or sorted(row["event_id"] for row in cited) != sorted(event_ids):
            raise NotFound("The citation does not match the stored events.")
    wider = db.one(_WIDEN, source_id=source_id, first=first, last=last, before=before, after=after)
    start, end = wider["first"] or first, wider["last"] or last
    total = db.value(f"SELECT count(*) {_IN_RANGE}", source_id=source_id, first=start, last=end)
    return RecordsCursor(citation["session_uid"], citation["source_generation"], first, last, start, end, total)


def _record(row: Row, position: RecordsCursor) -> Json:
    if sha256_hex(row["record"]) != row["normalized_hash"]:
        raise EvidenceIntegrity(f"The stored record at sequence {row['sequence']} fails its hash.")
    record = json.loads(row["record"])
    shown = ("event_id", "sequence", "byte_start", "byte_end", "project_id", "kind", "normalized_hash")
    return {
        **{name: row[name] for name in shown},
        "cited": position.first_cited <= row["sequence"] <= position.last_cited,
        "timestamp": row["said_at"],
        "task_id": label(record, "task_id"),
        "record": orjson.Fragment(row["record"]),
        "source_text": row["record"] if record.get("raw") is None else compact_json(record["raw"]),
    }
