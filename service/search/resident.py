"""Small scopes' terms and vectors, kept in this process for as long as their sketches are current.

Nothing about a query or an answer is kept, and every hit's text and visibility are still read from Postgres.
"""

import threading
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.nearness import Nearness, Space, load_vectors
from service.search.pool import Pool, load_pool
from service.search.scope import Scope

MOST_PASSAGES = 2500
LARGEST_BYTES = 4 << 20  # of one scope's vectors, which are fetched again after every change
TOTAL_BYTES = 32 << 20


@dataclass(frozen=True)
class Resident:
    version: tuple[int, ...]
    pool: Pool
    vectors: Vectors  # without a column if the scope has none
    to_mean: Vectors

    @property
    def size(self) -> int:
        return self.vectors.nbytes + self.pool.facts.nbytes + self.pool.terms.nbytes

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        if chosen.all():
            return self
        return replace(self, pool=self.pool.where(chosen), vectors=self.vectors[chosen], to_mean=self.to_mean[chosen])

    def nearness(self, space: Space | None, query: Vectors | None) -> Nearness:
        if space is None or query is None:
            return Nearness.unknown(self.pool)
        return Nearness.of(space, query, self.vectors @ query, self.to_mean)


_residents: dict[tuple[int, ...], Resident] = {}  # by their shelves, the least recently used first
_lock = threading.Lock()


def is_small(scope: Scope) -> bool:
    vector_bytes = scope.space.mean.nbytes if scope.space else 0
    return scope.passages <= MOST_PASSAGES and scope.passages * vector_bytes <= LARGEST_BYTES


def resident_copy(db: Db, scope: Scope) -> Resident:
    resident = _residents.get(scope.shelf_ids)
    if is_new := resident is None or resident.version != scope.version:
        resident = load_whole(db, scope)
    with _lock:
        _residents.pop(scope.shelf_ids, None)
        _residents[scope.shelf_ids] = resident
        while is_new and sum(each.size for each in _residents.values()) > TOTAL_BYTES:
            del _residents[next(iter(_residents))]
    return resident


def load_whole(db: Db, scope: Scope) -> Resident:
    pool = load_pool(db, scope.shelf_ids, "shelf_id", scope.shelf_ids)
    if scope.space is None:
        return Resident(scope.version, pool, np.zeros((len(pool), 0), np.float32), np.zeros(len(pool), np.float32))
    vectors = load_vectors(db, pool, scope.space)
    return Resident(scope.version, pool, vectors, vectors @ scope.space.mean)
