"""The changes that a run means to make, and the scope as it would be after them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.settings import Settings
from service.maintenance.options import Options
from service.memories.abstractions import Group
from service.memories.store import Episode, Status

T = TypeVar("T")


class Stage(StrEnum):
    CONSOLIDATION = "consolidation"
    ABSTRACTION = "abstraction"
    RETIREMENT = "retirement"
    COLLECTOR = "collector"


class Action(StrEnum):
    KEEP = "keep"
    REINFORCE = "reinforce"
    MERGE = "merge"
    SET_ASIDE = "set_aside"
    LINK_CONFLICT = "link_conflict"
    ABSTRACT = "abstract"
    REPLACE = "replace"
    RETIRE = "retire"
    DELETE = "delete"


class Memory(NamedTuple):
    """What stages judge a memory by. It has no text, so a large scope's plan stays small."""

    id: int
    version: int
    status: str
    status_reason: str | None
    confidence: float
    importance: int
    decay: float
    pinned: bool
    stands_alone: bool
    spared: bool
    merged_into: int | None
    created_at: datetime
    revised_at: datetime
    statement_key: int
    shape_key: int
    stance_key: int


MEMORY_COLUMNS = ", ".join(Memory._fields)


class Abstraction(NamedTuple):
    episode: Episode
    source_ids: Sequence[int]


@dataclass(slots=True)
class Change:
    stage: Stage
    action: Action
    reason: str  # never quotes a memory
    memory: Memory | None = None  # as the stage saw it
    sets: Json = field(default_factory=dict)  # its columns' new values
    target_id: int | None = None
    abstraction: Abstraction | None = None


class Step(NamedTuple):
    """Changes that are made together or not at all."""

    changes: Sequence[Change]
    group: Group | None = None
    number: int | None = None  # in the preview that it was read from

    def involved(self) -> Iterator[int]:
        """The ids of the memories that it changes or rests on."""
        yield from self.group.source_ids if self.group else ()
        for change in self.changes:
            yield from filter(None, (change.memory and change.memory.id, change.target_id))


# Steps that are worked out only when their turn comes, since that may be slow. Each list is committed as it arrives.
Deferred = Callable[[], Iterator[list[Step]]]

_OVERLAID = ("status", "confidence", "decay", "revised_at", "merged_into")
_AS_STORED = ", ".join(name for name in Memory._fields if name not in _OVERLAID)

_PLANNED = f"""
WITH planned AS NOT MATERIALIZED (
    SELECT {_AS_STORED}, level, entities,
           {", ".join(f"coalesce(change.{name}, memories.{name}) AS {name}" for name in _OVERLAID)}
    FROM memories LEFT JOIN unnest(
        %(ids)b::int8[], %(status)b::text[], %(confidence)b::float8[], %(decay)b::float8[],
        %(revised_at)b::timestamptz[], %(merged_into)b::int8[]
    ) change (id, {", ".join(_OVERLAID)}) USING (id)
    WHERE shelf_id = %(shelf_id)s
)
"""


@dataclass
class Plan:
    db: Db
    settings: Settings
    shelf_id: int
    options: Options
    scheduled: bool  # beat's runs leave alone what is very new, and what someone has undone
    parts: list[list[Step] | Deferred] = field(default_factory=list)
    reserved: set[int] = field(default_factory=set)  # memories that deferred steps will deal with
    failures: list[str] = field(default_factory=list)
    _changed: dict[int, Memory] = field(default_factory=dict)

    def add(self, steps: list[Step]) -> None:
        """No two of the steps may change the same memory, since they may be made in one statement."""
        self.parts.append(steps)
        for change in changes_of(steps):
            if change.memory and change.sets:
                self._changed[change.memory.id] = change.memory._replace(**change.sets)

    def defer(self, steps: Deferred) -> None:
        self.parts.append(steps)

    def changes(self) -> Iterator[Change]:
        """All but the deferred ones."""
        return (change for part in self.parts if isinstance(part, list) for step in part for change in step.changes)

    def rows(self, query: str, **params: Any) -> list[Row]:
        """Run a query on `planned`: the scope's memories as the changes so far would leave them."""
        overlay = {name: [getattr(memory, name) for memory in self._changed.values()] for name in _OVERLAID}
        # Statistics lag behind a bulk load, and one nested loop over two large sets would take hours.
        self.db.execute("SET LOCAL enable_nestloop = off")
        rows = self.db.rows(_PLANNED + query, shelf_id=self.shelf_id, ids=list(self._changed), **overlay, **params)
        self.db.execute("RESET enable_nestloop")
        return rows

    def memories(self, condition: str, **params: Any) -> list[Memory]:
        """Those in `planned` that meet the condition, and that this run may change."""
        allowed = "(NOT spared OR level > 0)" if self.scheduled else "true"  # abstractions must follow their sources
        rows = self.rows(f"SELECT {MEMORY_COLUMNS} FROM planned WHERE {condition} AND {allowed} ORDER BY id", **params)
        return [self._changed.get(row["id"]) or Memory(**row) for row in rows]

    def drop_deferred(self) -> None:
        self.parts = [part for part in self.parts if isinstance(part, list)]


def batched(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def changes_of(steps: Iterable[Step]) -> Iterator[Change]:
    return (change for step in steps for change in step.changes)


def current_rows(db: Db, ids: Sequence[int]) -> dict[int, Row]:
    rows = db.rows(f"SELECT uid, {MEMORY_COLUMNS} FROM memories WHERE id = ANY(%(ids)b::int8[])", ids=ids)
    return {row["id"]: row for row in rows}


def to_status(stage: Stage, action: Action, memory: Memory, status: Status, reason: str, **sets: Any) -> Change:
    sets = {"status": status.value, "status_reason": None if status.is_live else reason, **sets}
    return Change(stage, action, reason, memory, sets, target_id=sets.get("merged_into"))
