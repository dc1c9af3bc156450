"""Copies of small haystacks' terms and vectors, which stay in this process until something in them changes.

Reading them from Postgres each time would make such a search half as slow again. Nothing about a query or an answer is
kept, and every hit's text and visibility still come from Postgres.
"""

import threading
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.gathering.nearness import Nearness, load_vectors
from service.search.haystack.haystack import Haystack
from service.search.haystack.space import VectorSpace
from service.search.haystack.table import PassageTable, load_table

BUDGET_BYTES = 32 << 20  # for all the copies together


@dataclass(frozen=True)
class Resident:
    version: tuple[int, ...]  # the haystack's, when it was copied
    table: PassageTable
    vectors: Vectors  # it has no columns if the haystack has no vectors
    to_mean: Vectors  # each vector's inner product with the mean

    @classmethod
    def load(cls, db: Db, haystack: Haystack) -> Self:
        table = load_table(db, haystack.shelf_ids, "shelf_id", haystack.shelf_ids)
        if haystack.space is None:
            return cls(haystack.version, table, np.zeros((len(table), 0), np.float32), np.zeros(len(table), np.float32))
        vectors = load_vectors(db, table, haystack.space)
        return cls(haystack.version, table, vectors, vectors @ haystack.space.mean)

    @property
    def size_in_bytes(self) -> int:
        return self.vectors.nbytes + self.table.facts.nbytes + self.table.terms.nbytes

    def where(self, chosen: NDArray[np.bool_]) -> Self:
        if chosen.all():
            return self
        return replace(self, table=self.table.where(chosen), vectors=self.vectors[chosen], to_mean=self.to_mean[chosen])

    def nearness(self, space: VectorSpace | None, query: Vectors | None) -> Nearness:
        if space is None or query is None:
            return Nearness.unknown(self.table)
        return Nearness.of(space, query, self.vectors @ query, self.to_mean)


_residents: dict[tuple[int, ...], Resident] = {}  # by their shelves, the least recently used first
_lock = threading.Lock()


def resident_copy(db: Db, haystack: Haystack) -> Resident:
    resident = _residents.get(haystack.shelf_ids)
    if is_new := resident is None or resident.version != haystack.version:
        resident = Resident.load(db, haystack)
    with _lock:
        _residents.pop(haystack.shelf_ids, None)
        _residents[haystack.shelf_ids] = resident
        while is_new and sum(each.size_in_bytes for each in _residents.values()) > BUDGET_BYTES:
            del _residents[next(iter(_residents))]
    return resident
