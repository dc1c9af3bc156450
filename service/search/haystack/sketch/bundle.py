"""Many small shelves in one segment. A search pays for each segment that it scans, however few its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.search.haystack.sketch.segment import MOST_ROWS, Segment
from service.search.haystack.sketch.shelf_sketch import ShelfSketch
from service.search.haystack.space import VectorSpace
from service.search.haystack.table import load_table

SMALL_SHELF = 1000  # passages
WORTH_BUNDLING = 12  # with fewer small shelves than this outside a bundle, it is not made, or not made again


@dataclass(frozen=True)
class Bundle:
    segments: list[Segment]
    held: dict[int, NDArray[np.int64]]  # the ids of each shelf's passages, by the version of its sketch

    @classmethod
    def load(cls, db: Db, sketches: Sequence[ShelfSketch], space: VectorSpace | None) -> Self:
        """A passage that changes during the load also changes its shelf's version, and so is dropped next time."""
        held = {sketch.version: sketch.passage_ids for sketch in sketches}
        ids, shelf_ids = np.concatenate(list(held.values())), [sketch.shelf_id for sketch in sketches]
        batches = (ids[start : start + MOST_ROWS].tolist() for start in range(0, len(ids), MOST_ROWS))
        tables = (load_table(db, shelf_ids, "id", batch) for batch in batches)
        return cls([Segment.load(db, table, space) for table in tables if table], held)

    def keeping(self, sketches: Sequence[ShelfSketch]) -> Self:
        """Without the shelves that have changed. Their own segments stand for them from then on."""
        if not (outdated := self.held.keys() - {sketch.version for sketch in sketches}):
            return self
        gone = np.concatenate([self.held[version] for version in outdated])
        held = {version: ids for version, ids in self.held.items() if version not in outdated}
        return replace(self, segments=[segment.without(gone) for segment in self.segments], held=held)

    def lacking(self, sketches: Sequence[ShelfSketch]) -> list[ShelfSketch]:
        return [sketch for sketch in sketches if sketch.version not in self.held]


def small_ones(sketches: Sequence[ShelfSketch]) -> list[ShelfSketch]:
    return [sketch for sketch in sketches if 0 < sketch.passages <= SMALL_SHELF]
