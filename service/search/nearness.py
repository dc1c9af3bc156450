"""How near in meaning each passage in a pool is to the query."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.index.generations import Generation
from service.index.vectors import HalfVector
from service.search.pool import Pool
from service.search.sql import array, unseen

# In a handful of passages the mean is mostly the passages themselves, so it is shrunk towards zero.
MEAN_PRIOR_VECTORS = 50

_PACK = f"""
SELECT string_agg(int8send(passage_id) || {{sent}}, '')
FROM (SELECT * FROM vectors WHERE passage_id = ANY({unseen("ids", "int8[]")}) OFFSET 0) vectors
WHERE generation_id = {unseen("generation_id", "int")}
"""
_PRODUCTS = " || ".join(f"float8send(inner_product(embedding, %({name})s::halfvec))" for name in ("query", "mean"))


@dataclass(frozen=True)
class Space:
    """Some shelves' vectors."""

    generation: Generation
    mean: Vectors

    @classmethod
    def of(cls, generation: Generation | None, total: Vectors | None, count: int) -> Self | None:
        if generation is None or total is None:
            return None
        return cls(generation, total / np.float32(count + MEAN_PRIOR_VECTORS))


@dataclass(frozen=True)
class Nearness:
    """Each column is NaN for a passage without a vector."""

    cosine: NDArray[np.floating]
    # Once the scope's mean is taken from both vectors, what all its passages have in common counts for nothing.
    centred: NDArray[np.floating]
    centred_cosine: NDArray[np.floating]
    is_local: bool = False  # whether a local model made them, and not a provider

    @classmethod
    def unknown(cls, pool: Pool) -> Self:
        nothing = np.full(len(pool), np.nan)
        return cls(nothing, nothing, nothing)

    @classmethod
    def of(cls, space: Space, query: Vectors, to_query: NDArray[np.floating], to_mean: NDArray[np.floating]) -> Self:
        """From each passage's inner products with the query and with the mean."""
        mean, centred_query = space.mean, query - space.mean
        centred = to_query - to_mean - centred_query @ mean
        squared_lengths = (1 - 2 * to_mean + mean @ mean) * (centred_query @ centred_query)
        return cls(to_query, centred, centred / np.sqrt(np.maximum(squared_lengths, 1e-9)), not space.generation.url)


def measure_nearness(db: Db, pool: Pool, space: Space | None, query: Vectors | None) -> Nearness:
    """In Postgres, which is quicker than fetching the vectors to use them once."""
    if space is None or query is None:
        return Nearness.unknown(pool)
    params = {"query": HalfVector.of(query), "mean": HalfVector.of(space.mean)}
    rows, found = read_from_vectors(db, pool, space, _PRODUCTS, [("values", ">f8", 2)], **params)
    return Nearness.of(space, query, *_or_nan(pool, rows, found["values"]).T)


def load_vectors(db: Db, pool: Pool, space: Space) -> Vectors:
    layout = [("header", "V4"), ("values", ">f2", len(space.mean))]
    rows, found = read_from_vectors(db, pool, space, "halfvec_send(embedding)", layout)
    return _or_nan(pool, rows, found["values"])


def read_from_vectors(
    db: Db, pool: Pool, space: Space, sent: str, layout: list[Any], **params: object
) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """The pool's rows that have a vector, and the bytes that the SQL expression `sent` makes of each."""
    ids = array(pool["id"].tolist())
    packed = db.value(_PACK.format(sent=sent), ids=ids, generation_id=space.generation.id, **params)
    found = np.frombuffer(packed or b"", [("id", ">i8"), *layout])
    _, rows, positions = np.intersect1d(pool["id"], found["id"], assume_unique=True, return_indices=True)
    return rows, found.take(positions)


def _or_nan(pool: Pool, rows: NDArray[np.intp], values: NDArray[np.floating]) -> Vectors:
    table = np.full((len(pool), values.shape[1]), np.nan, np.float32)
    table[rows] = values
    return table
