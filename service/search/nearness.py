"""How near in meaning each passage in a pool is to the query."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.index.vectors import HalfVector
from service.search.pool import Pool
from service.search.scope import Space
from service.search.sql import array, unseen

_OF_PASSAGES = f"""
FROM (SELECT * FROM vectors WHERE passage_id = ANY({unseen("ids", "int8[]")}) OFFSET 0) vectors
WHERE generation_id = {unseen("generation_id", "int")}
"""
_VECTORS = f"SELECT string_agg(int8send(passage_id) || halfvec_send(embedding), '') {_OF_PASSAGES}"
_PRODUCTS = f"""
SELECT string_agg(int8send(passage_id) || float8send(inner_product(embedding, %(query)s::halfvec))
                                       || float8send(inner_product(embedding, %(mean)s::halfvec)), '') {_OF_PASSAGES}
"""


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


def measure_nearness(db: Db, pool: Pool, space: Space, query: Vectors) -> Nearness:
    """In Postgres, which is quicker than fetching the vectors to use them once."""
    params = {"query": HalfVector.of(query), "mean": HalfVector.of(space.mean)}
    products = _for_each_passage(db, pool, space, _PRODUCTS, np.dtype([("id", ">i8"), ("values", ">f8", 2)]), params)
    return Nearness.of(space, query, products[:, 0], products[:, 1])


def load_vectors(db: Db, pool: Pool, space: Space) -> Vectors:
    sent = np.dtype([("id", ">i8"), ("header", "V4"), ("values", ">f2", len(space.mean))])
    return _for_each_passage(db, pool, space, _VECTORS, sent, {})


def _for_each_passage(
    db: Db, pool: Pool, space: Space, statement: str, sent: np.dtype[np.void], params: dict[str, HalfVector]
) -> Vectors:
    packed = db.value(statement, ids=array(pool["id"].tolist()), generation_id=space.generation.id, **params)
    found = np.frombuffer(packed or b"", sent)
    _, rows, positions = np.intersect1d(pool["id"], found["id"], assume_unique=True, return_indices=True)
    values = np.full((len(pool), *sent["values"].shape), np.nan, np.float32)
    values[rows] = found["values"][positions]
    return values
