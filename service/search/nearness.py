"""How near in meaning each passage in a pool is to the query."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.index.generations import Generation
from service.index.vectors import HalfVector, total_vector
from service.search.pool import Pool
from service.search.scope import Scope

# In a handful of passages the mean is mostly the passages themselves, so it is shrunk towards zero.
MEAN_PRIOR_VECTORS = 50

_SENT = np.dtype([("id", ">i8"), ("to_query", ">f8"), ("to_mean", ">f8")])
_PACK = """
SELECT string_agg(int8send(passage_id) || float8send(inner_product(embedding, %(query)s::halfvec))
                                       || float8send(inner_product(embedding, %(mean)s::halfvec)), '')
FROM {vectors}
"""
_OF_SHELVES = _PACK.format(vectors="vectors WHERE generation_id = %(generation)s AND shelf_id = ANY(%(ids)b::int[])")
_OF_PASSAGES = _PACK.format(
    vectors="""(SELECT * FROM vectors WHERE passage_id = ANY(%(ids)b::int8[]) OFFSET 0) vectors
    WHERE generation_id = %(generation)s"""
)


@dataclass(frozen=True)
class Probe:
    """The query's vector, beside the mean of the scope's."""

    generation: Generation
    query: Vectors
    mean: Vectors
    vectors_in_scope: int

    @classmethod
    def of(cls, db: Db, generation: Generation, scope: Scope, query: Vectors) -> Self | None:
        count, total = total_vector(db, generation.id, scope.shelf_ids)
        return None if total is None else cls(generation, query, total / np.float32(count + MEAN_PRIOR_VECTORS), count)

    @property
    def centred(self) -> Vectors:
        """What all the scope's passages have in common counts for nothing."""
        return self.query - self.mean


@dataclass(frozen=True)
class Nearness:
    """Each is NaN for a passage without a vector."""

    cosine: NDArray[np.float64]
    centred: NDArray[np.float64]  # the inner product once the scope's mean is taken from both vectors
    centred_cosine: NDArray[np.float64]

    @classmethod
    def unknown(cls, pool: Pool) -> Self:
        return cls(*np.full((3, len(pool)), np.nan))


def measure_nearness(db: Db, pool: Pool, scope: Scope, probe: Probe | None) -> Nearness:
    if probe is None:
        return Nearness.unknown(pool)
    # Reading through the shelves costs a third as much, for each vector, as looking them up.
    statement, ids = (
        (_OF_SHELVES, scope.shelf_ids)
        if probe.vectors_in_scope < 3 * len(pool)
        else (_OF_PASSAGES, pool["id"].tolist())
    )
    query, mean = probe.query, probe.mean
    vectors = {"generation": probe.generation.id, "query": HalfVector.of(query), "mean": HalfVector.of(mean)}
    found = np.frombuffer(db.value(statement, ids=ids, **vectors) or b"", _SENT)
    _, rows, sent = np.intersect1d(pool["id"], found["id"], assume_unique=True, return_indices=True)
    cosine, to_mean = np.full((2, len(pool)), np.nan)
    cosine[rows], to_mean[rows] = found["to_query"][sent], found["to_mean"][sent]
    centred = cosine - to_mean - probe.centred @ mean
    squared_lengths = (1 - 2 * to_mean + mean @ mean) * (probe.centred @ probe.centred)
    return Nearness(cosine, centred, centred / np.sqrt(np.maximum(squared_lengths, 1e-9)))
