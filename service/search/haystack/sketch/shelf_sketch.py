"""One shelf's segments, and how they catch up with Postgres.

Triggers log the ids of the passages that each transaction touches. A sketch keeps the snapshot that it was made under,
so it knows exactly which of those transactions it has yet to see, in whatever order they committed.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Catalog, Db
from service.catalog.parameters import array, unseen
from service.index.embedder import Vectors
from service.index.generations import Generation
from service.search.haystack.sketch.segment import MOST_ROWS, Segment
from service.search.haystack.space import VectorSpace
from service.search.haystack.table import load_table

LOG_KEPT_SECONDS = 7 * 24 * 3600
# Changed passages become a new segment. So that segments stay few, it swallows each older one that is at most this many
# times its size.
GROWTH = 4

_GENERATION = unseen("generation_id", "int")
_TOTALS = f"LEFT JOIN vector_totals totals ON (totals.generation_id, totals.shelf_id) = ({_GENERATION}, shelf.id)"
_UNSEEN_CHANGES = f"""
FROM shelf_changes change WHERE change.shelf_id = shelf.id AND coalesce(change.generation_id = {_GENERATION}, true)
    AND xid >= pg_snapshot_xmin(seen) AND NOT pg_visible_in_snapshot(xid, seen)
    AND xid < pg_snapshot_xmax(pg_current_snapshot())  -- a restored dump holds another server's transaction ids
"""

# A sketch is outdated if the log has changes that it hasn't seen, or if its counts are wrong. The counts catch what the
# log can't: a catalog that has been restored from a dump, or has failed over.
_OUTDATED = f"""
SELECT sketch.id FROM unnest(
    {unseen("ids", "int[]")}, string_to_array({unseen("snapshots", "text")}, ' ')::pg_snapshot[],
    {unseen("passages", "int8[]")}, {unseen("vectors", "int8[]")}
) sketch (id, seen, passages, vectors)
WHERE (
    SELECT (shelf.passages, coalesce(totals.vectors, 0)) = (sketch.passages, sketch.vectors)
        AND (SELECT 1 {_UNSEEN_CHANGES} LIMIT 1) IS NULL
    FROM shelves shelf {_TOTALS} WHERE shelf.id = sketch.id
) IS NOT TRUE
"""

_STATE = f"""
SELECT pg_current_snapshot()::text AS snapshot, totals.vectors, vector_send(totals.total) AS total, (
    SELECT string_agg(int8send(id), '') FROM (SELECT unnest(passage_ids) {_UNSEEN_CHANGES}) changed (id)
) AS changed
FROM (SELECT {unseen("id", "int")} AS id, {unseen("seen", "pg_snapshot")} AS seen) shelf {_TOTALS}
"""

_ALL_IDS = f"SELECT string_agg(int8send(id), '') FROM passages WHERE shelf_id = {unseen('id', 'int')}"
_PRUNE = f"DELETE FROM shelf_changes WHERE logged_at < now() - interval '{LOG_KEPT_SECONDS} seconds'"

_versions = count()


@dataclass
class ShelfSketch:
    shelf_id: int
    generation_id: int | None
    snapshot: str
    segments: list[Segment]
    vector_sum: Vectors | None
    version: int = field(default_factory=lambda: next(_versions))
    checked_at: float = field(default_factory=time.time)  # not the monotonic clock, which stops while a laptop sleeps

    @classmethod
    def load(cls, db: Db, shelf_id: int, generation: Generation | None, earlier: "ShelfSketch | None") -> Self:
        """Read only what has changed since `earlier`. Anything that changes during the load is caught next time."""
        generation_id = generation.id if generation else None
        earlier = earlier if earlier and earlier.can_catch_up(generation_id) else None
        state = db.one(_STATE, id=shelf_id, seen=earlier and earlier.snapshot, generation_id=generation_id)
        if earlier and state["changed"]:
            kept, ids = _set_aside(earlier.segments, _ids(state["changed"]))
        else:
            kept, ids = [], _ids(db.value(_ALL_IDS, id=shelf_id))
        vector_sum = state["total"] and np.frombuffer(state["total"], ">f4", offset=4).astype(np.float32)
        space = VectorSpace.of(generation, vector_sum, state["vectors"])
        batches = (ids[start : start + MOST_ROWS] for start in range(0, len(ids), MOST_ROWS))
        segments = [*kept, *_load_segments(db, shelf_id, space, batches)]
        return cls(shelf_id, generation_id, state["snapshot"], segments, vector_sum)

    def can_catch_up(self, generation_id: int | None) -> bool:
        """Whether the log still holds, with time to spare, every change that this sketch may have missed."""
        return generation_id == self.generation_id and time.time() < self.checked_at + LOG_KEPT_SECONDS / 2

    @cached_property
    def passages(self) -> int:
        return sum(segment.passages for segment in self.segments)

    @property
    def passage_ids(self) -> NDArray[np.int64]:
        return np.concatenate([segment["id"][segment.alive] for segment in self.segments])

    @cached_property
    def vectors(self) -> int:
        return sum(segment.vectors for segment in self.segments)

    @cached_property
    def size_in_bytes(self) -> int:
        return sum(segment.size_in_bytes for segment in self.segments)


def still_current(db: Db, held: Iterable[ShelfSketch], generation: Generation | None) -> list[ShelfSketch]:
    generation_id, now = generation.id if generation else None, time.time()
    if not (sketches := [sketch for sketch in held if sketch.can_catch_up(generation_id)]):
        return []
    outdated = db.column(
        _OUTDATED,
        generation_id=generation_id,
        ids=array(sketch.shelf_id for sketch in sketches),
        snapshots=" ".join(sketch.snapshot for sketch in sketches),
        passages=array(sketch.passages for sketch in sketches),
        vectors=array(sketch.vectors for sketch in sketches),
    )
    current = [sketch for sketch in sketches if sketch.shelf_id not in outdated]
    for sketch in current:
        sketch.checked_at = now
    return current


def prune_changes(catalog: Catalog) -> int:
    with catalog.writing() as db:
        return db.execute(_PRUNE)


def _set_aside(segments: Iterable[Segment], changed: NDArray[np.int64]) -> tuple[list[Segment], NDArray[np.int64]]:
    """Return the segments to keep, and the ids to load: the changed ones, and those of the segments not kept."""
    kept, ids = [], changed
    for segment in sorted((segment.without(changed) for segment in segments), key=lambda segment: segment.passages):
        is_swallowed = segment.passages <= GROWTH * len(ids) and segment.passages + len(ids) <= MOST_ROWS
        is_mostly_dead = segment.passages < len(segment) / 2
        if is_swallowed or is_mostly_dead:
            ids = np.concatenate([ids, segment["id"][segment.alive]])
        else:
            kept.append(segment)
    return kept, ids


def _load_segments(
    db: Db, shelf_id: int, space: VectorSpace | None, batches: Iterable[NDArray[np.int64]]
) -> Iterable[Segment]:
    for ids in batches:
        if table := load_table(db, [shelf_id], "id", ids.tolist()):
            yield Segment.load(db, table, space)


def _ids(packed: bytes | None) -> NDArray[np.int64]:
    return np.unique(np.frombuffer(packed or b"", ">i8").astype(np.int64))
