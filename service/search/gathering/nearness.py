"""How near in meaning each candidate is to the query."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.index.vectors import HalfVector
from service.search.haystack.space import VectorSpace
from service.search.haystack.table import PassageTable

_PRODUCTS = " || ".join(f"float8send(inner_product(embedding, %({name})s::halfvec))" for name in ("query", "mean"))


@dataclass(frozen=True)
class Nearness:
    """Each column is NaN for a passage without a vector.

    To centre a vector is to take the haystack's mean from it. What all the passages have in common, such as the
    project's subject, then no longer makes them all look near.
    """

    cosine: NDArray[np.floating]
    centred: NDArray[np.floating]  # the inner product of the two centred vectors
    centred_cosine: NDArray[np.floating]
    is_local: bool = False  # whether a local model made the vectors, and not a provider

    @classmethod
    def unknown(cls, table: PassageTable) -> Self:
        nothing = np.full(len(table), np.nan)
        return cls(nothing, nothing, nothing)

    @classmethod
    def of(
        cls, space: VectorSpace, query: Vectors, to_query: NDArray[np.floating], to_mean: NDArray[np.floating]
    ) -> Self:
        """All three follow from each passage's inner products with the query and with the mean."""
        mean, centred_query = space.mean, query - space.mean
        centred = to_query - to_mean - centred_query @ mean
        squared_lengths = (1 - 2 * to_mean + mean @ mean) * (centred_query @ centred_query)
        return cls(to_query, centred, centred / np.sqrt(np.maximum(squared_lengths, 1e-9)), not space.generation.url)


def measure_nearness(db: Db, table: PassageTable, space: VectorSpace | None, query: Vectors | None) -> Nearness:
    """Postgres works out the products, which is quicker than fetching the vectors to use them once."""
    if space is None or query is None:
        return Nearness.unknown(table)
    params = {"query": HalfVector.of(query), "mean": HalfVector.of(space.mean)}
    rows, found = space.read(db, table, _PRODUCTS, [("values", ">f8", 2)], **params)
    return Nearness.of(space, query, *_with_gaps(table, rows, found["values"]).T)


def load_vectors(db: Db, table: PassageTable, space: VectorSpace) -> Vectors:
    layout = [("header", "V4"), ("values", ">f2", len(space.mean))]
    rows, found = space.read(db, table, "halfvec_send(embedding)", layout)
    return _with_gaps(table, rows, found["values"])


def _with_gaps(table: PassageTable, rows: NDArray[np.intp], values: NDArray[np.floating]) -> Vectors:
    """Put the values in their rows of the table, and NaN in every other row."""
    filled = np.full((len(table), values.shape[1]), np.nan, np.float32)
    filled[rows] = values
    return filled
