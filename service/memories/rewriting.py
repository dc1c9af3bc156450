"""Writes many memories' columns at once, for a maintenance run and for its undoing. Callers hold the scope's lock."""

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

# The version stays: the passing of time is no edit, and mustn't stand in the way of an undo.
_REFRESH = """
UPDATE memories SET effective_confidence = decayed(confidence, decay, revised_at, %(k)s)
WHERE id = ANY(%(ids)b::int8[])
"""

_PASS_SUPPORT = """
INSERT INTO supports SELECT heir, given.*
FROM unnest(%(givers)b::int8[], %(heirs)b::int8[]) pair (giver, heir),
LATERAL (SELECT session_id, stated_by FROM supports WHERE memory_id = giver OFFSET 0) given
ON CONFLICT DO NOTHING RETURNING memory_id, session_id
"""

_WITHDRAW_SUPPORT = """
DELETE FROM supports WHERE memory_id = ANY(%(ids)b::int8[]) AND (memory_id, session_id) IN (
    SELECT * FROM unnest(%(ids)b::int8[], %(sessions)b::int8[])
)
"""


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


def refresh_confidence(db: Db, ids: Sequence[int], k: float) -> None:
    db.execute(_REFRESH, ids=ids, k=k)


def pass_support(db: Db, pairs: Sequence[tuple[int, int]]) -> list[Row]:
    """Each pair is a restatement and its survivor. Return the support that the survivors did not have before."""
    return db.rows(_PASS_SUPPORT, givers=[pair[0] for pair in pairs], heirs=[pair[1] for pair in pairs])


def withdraw_support(db: Db, pairs: Sequence[tuple[int, int]]) -> None:
    """Each pair is a memory and a session."""
    db.execute(_WITHDRAW_SUPPORT, ids=[pair[0] for pair in pairs], sessions=[pair[1] for pair in pairs])
