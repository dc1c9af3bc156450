"""Everything that one search may look at. Its statistics cover exactly that, so no score hints at anything else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db, Row
from service.catalog.reader import Reader
from service.index.generations import Generation, active_generation, ensure_generation
from service.runtime import Runtime
from service.search.haystack.sketch.cache import sketch_cache
from service.search.haystack.sketch.segment import Segment
from service.search.haystack.sketch.shelf_sketch import ShelfSketch
from service.search.haystack.space import VectorSpace

SMALL_PASSAGES = 2500
SMALL_VECTOR_BYTES = 4 << 20  # a small haystack's vectors are all fetched again after every change


@dataclass(frozen=True)
class Haystack:
    shelf_ids: tuple[int, ...]
    version: tuple[int, ...]  # differs after any change to the passages or their vectors
    segments: list[Segment]  # the shelves' sketches, end to end
    passages: int
    mean_terms: float  # in a passage
    space: VectorSpace | None  # None until some passage has a vector

    @classmethod
    def of(cls, shelves: Sequence[Row], sketches: Sequence[ShelfSketch], generation: Generation | None) -> Self:
        passages = sum(sketch.passages for sketch in sketches)
        sums = [sketch.vector_sum for sketch in sketches if sketch.vector_sum is not None]
        vectors = sum(sketch.vectors for sketch in sketches)
        return cls(
            shelf_ids=tuple(sketch.shelf_id for sketch in sketches),
            version=tuple(sketch.version for sketch in sketches),
            segments=[segment for sketch in sketches for segment in sketch.segments],
            passages=passages,
            mean_terms=max(sum(shelf["terms"] for shelf in shelves) / max(passages, 1), 1),
            space=VectorSpace.of(generation, np.add.reduce(sums) if sums else None, vectors),
        )

    @property
    def is_small(self) -> bool:
        """Whether to rank every passage, which for so few is quicker than choosing among them first."""
        vector_bytes = self.passages * self.space.mean.nbytes if self.space else 0
        return self.passages <= SMALL_PASSAGES and vector_bytes <= SMALL_VECTOR_BYTES

    @cached_property
    def segment_starts(self) -> list[int]:
        """With the segments' rows laid end to end, the row at which each one starts, and last the number of rows."""
        return list(accumulate(map(len, self.segments), initial=0))

    @property
    def speakers(self) -> frozenset[int]:
        """The term that names each speaker."""
        return frozenset[int]().union(*(segment.speakers for segment in self.segments))

    def frequencies(self, terms: NDArray[np.int32]) -> NDArray[np.integer]:
        """How many passages hold each of the terms."""
        counts = np.zeros(len(terms), np.int64)
        for segment in self.segments:
            counts += segment.postings.frequencies(terms)
        return counts

    def words_containing(self, fragment: str) -> set[str]:
        return {word for segment in self.segments for word in segment.vocabulary.containing(fragment)}


def open_haystack(runtime: Runtime, reader: Reader, generation: Generation | None, shelves: Sequence[Row]) -> Haystack:
    """Bring the shelves' sketches up to date, so that the search sees all that was indexed before it began."""
    shelves = sorted((shelf for shelf in shelves if shelf["passages"]), key=lambda shelf: shelf["id"])
    shelf_ids, cache = [shelf["id"] for shelf in shelves], sketch_cache(runtime)
    cache.note_search(shelf_ids, sum(shelf["passages"] for shelf in shelves))
    sketches = cache.current(reader.db, shelf_ids, generation)
    if outdated := [shelf_id for shelf_id in shelf_ids if shelf_id not in sketches]:
        with reader.waiting():
            sketches |= {shelf_id: cache.refresh(shelf_id, generation) for shelf_id in outdated}
    in_order = [sketches[shelf_id] for shelf_id in shelf_ids]
    haystack = Haystack.of(shelves, in_order, generation)
    return replace(haystack, segments=cache.segments_of(reader.db, in_order, haystack.space))


def generation_to_search(runtime: Runtime, db: Db, corpus: str) -> Generation | None:
    if generation := active_generation(db, corpus):
        return generation
    # A corpus gets its first generation from its first write, or from its first search if that comes sooner.
    with db.connection.transaction():
        ensure_generation(db, runtime.settings, corpus)
    return active_generation(db, corpus)
