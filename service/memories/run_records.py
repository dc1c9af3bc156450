"""The record of each change that maintenance made to a memory, or previewed.

A record names memories and holds none of their text, apart from a preview's drafts. It lies here, below maintenance,
because it must go in the transaction that deletes its memory.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import orjson

from service.catalog import Db
from service.foundation.content import Json

_COLUMNS = {
    "run_id": "int8",
    "state": "text",
    "stage": "text",
    "action": "text",
    "reason": "text",
    "memory_id": "int8",
    "memory_uid": "text",
    "target_id": "int8",
    "version": "int4",
    "draft": "text",
    "source_ids": "int8[]",
    "gained_sessions": "int8[]",
    "step": "int4",
    "before": "text",  # Postgres parses these two as JSON, which is why the COPY is not binary
    "planned": "text",
}

_FORGET = [
    "DELETE FROM maintenance_changes WHERE memory_id = ANY(%(ids)b::int8[])",
    "DELETE FROM maintenance_changes WHERE target_id = ANY(%(ids)b::int8[])",
    "DELETE FROM maintenance_changes WHERE source_ids && %(ids)b::int8[]",
]

# An undone abstraction is deleted, and its record must outlast it.
_MARK = """
UPDATE maintenance_changes SET state = %(state)s,
    memory_id = CASE WHEN action <> 'abstract' OR %(state)s <> 'undone' THEN memory_id END
WHERE run_id = %(run_id)s AND id = ANY(%(ids)b::int8[])
"""


@dataclass(slots=True)
class Record:
    stage: str
    action: str
    reason: str
    memory_id: int | None = None
    memory_uid: str | None = None
    target_id: int | None = None
    version: int | None = None
    draft: str | None = None
    source_ids: list[int] | None = None
    gained_sessions: list[int] = field(default_factory=list)
    step: int | None = None
    before: Json | None = None
    planned: Json | None = None


def add_records(db: Db, run_id: int, records: Sequence[Record], state: str) -> None:
    rows = (
        (
            *(run_id, state, str(record.stage), str(record.action), record.reason),
            *(record.memory_id, record.memory_uid, record.target_id, record.version, record.draft, record.source_ids),
            record.gained_sessions or None,
            record.step,
            *(value and orjson.dumps(value).decode() for value in (record.before, record.planned)),
        )
        for record in records
    )
    db.copy("maintenance_changes", _COLUMNS, rows, binary=False)


def mark_records(db: Db, run_id: int, ids: Collection[int], state: str) -> None:
    db.execute(_MARK, run_id=run_id, ids=list(ids), state=state)


def drop_planned_records(db: Db, run_id: int) -> None:
    db.execute("DELETE FROM maintenance_changes WHERE run_id = %(id)s AND state = 'planned'", id=run_id)


def forget_records(db: Db, memory_ids: Collection[int]) -> int:
    """Remove every record that names one of these memories, or was drafted from one. Return how many."""
    return sum(db.execute(statement, ids=list(memory_ids)) for statement in _FORGET)
