"""Writes many memories' columns at once, for a run and for its undoing. The caller holds the scope's lock."""

from collections.abc import Mapping, Sequence

import orjson

from service.catalog import Db, Row
from service.foundation.content import Json
from service.memories.store import Status, set_status

_WRITABLE = """
status, status_reason, confidence, importance, decay, stands_alone, spared, merged_into, revised_at, version
"""

_WRITE = f"""
UPDATE memories SET changed_at = clock_timestamp(), ({_WRITABLE}, effective_confidence) = (
    SELECT {_WRITABLE}, decayed(confidence, decay, revised_at)
    FROM jsonb_populate_record(memories, %(columns)s::jsonb -> memories.id::text)
) WHERE id = ANY(%(ids)b::int8[])
"""

_CURRENT = "SELECT id, uid, version, status FROM memories WHERE id = ANY(%(ids)b::int8[])"


def current_rows(db: Db, ids: Sequence[int]) -> dict[int, Row]:
    return {row["id"]: row for row in db.rows(_CURRENT, ids=ids)}


def write_columns(db: Db, columns: Mapping[int, Json], current: Mapping[int, Row]) -> None:
    """Each memory's `columns` include its status and its version."""
    for status in Status:
        # Search has to hear of those that come into recall or leave it.
        if crossing := [
            memory_id
            for memory_id, values in columns.items()
            if values["status"] == status and status.is_live != Status(current[memory_id]["status"]).is_live
        ]:
            set_status(db, crossing, status)
    if columns:
        db.execute(_WRITE, ids=list(columns), columns=orjson.dumps(columns, option=orjson.OPT_NON_STR_KEYS).decode())
