"""What one search may look at, with the statistics of exactly that and nothing outside the grant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Row
from service.index.generations import Generation
from service.passages.analysis import Term
from service.search.bm25 import rarity
from service.search.nearness import Space
from service.search.query import Query
from service.search.sketch.segment import Segment
from service.search.sketch.shelf_sketch import ShelfSketch

MOST_TERMS = 32  # of a long query, only the rarest count
FAINT = 0.3  # the weight of a term that only frames the question, or names a speaker


@dataclass(frozen=True)
class Scope:
    shelf_ids: tuple[int, ...]
    version: tuple[int, ...]  # differs after any change to its passages or vectors
    segments: list[Segment]
    passages: int
    mean_terms: float
    space: Space | None
    terms: list[Term]  # the query's that count, in its order
    frequencies: NDArray[np.integer]  # how many passages hold each of them
    weights: NDArray[np.float32]  # of each of them
    speakers: list[int]  # those that name one

    @classmethod
    def of(
        cls, shelves: Sequence[Row], sketches: Sequence[ShelfSketch], generation: Generation | None, query: Query
    ) -> Self:
        segments = [segment for sketch in sketches for segment in sketch.segments]
        passages = sum(sketch.passages for sketch in sketches)
        ids = np.array([term.id for term in query.terms], np.int32)
        frequencies = sum((segment.postings.frequencies(ids) for segment in segments), np.zeros(len(ids), np.int64))
        kept = np.sort(np.lexsort((frequencies, frequencies == 0))[:MOST_TERMS])
        terms = [query.terms[index] for index in kept]
        everybody = frozenset[int]().union(*(segment.speakers for segment in segments))
        speakers = [term.id for term in terms if term.id in everybody]
        emphasis = [FAINT if term.id in query.framing or term.id in speakers else 1 for term in terms]
        totals = [sketch.total for sketch in sketches if sketch.total is not None]
        return cls(
            shelf_ids=tuple(sketch.shelf_id for sketch in sketches),
            version=tuple(sketch.version for sketch in sketches),
            segments=segments,
            passages=passages,
            mean_terms=max(sum(shelf["terms"] for shelf in shelves) / max(passages, 1), 1),
            space=Space.of(
                generation, np.add.reduce(totals) if totals else None, sum(each.vectors for each in sketches)
            ),
            terms=terms,
            frequencies=frequencies[kept],
            weights=(rarity(frequencies[kept], passages) * emphasis).astype(np.float32),
            speakers=speakers,
        )
