"""Small scopes' terms and vectors, kept in this process for as long as Postgres says that they haven't changed.

Nothing about a query or an answer is kept, and every hit's text and visibility are still read from Postgres.
"""

import threading
from collections.abc import Hashable
from dataclasses import dataclass

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.nearness import Nearness, load_vectors
from service.search.pool import Pool
from service.search.scope import Space
from service.search.selection import Selection

LARGEST_BYTES = 4 << 20  # of one scope's vectors, which are fetched again after every change
TOTAL_BYTES = 32 << 20


@dataclass(frozen=True)
class Resident:
    version: str
    pool: Pool
    vectors: Vectors
    to_mean: Vectors

    @property
    def size(self) -> int:
        return self.vectors.nbytes + self.pool.terms.nbytes

    def nearness(self, space: Space, query: Vectors) -> Nearness:
        return Nearness.of(space, query, self.vectors @ query, self.to_mean)


_residents: dict[Hashable, Resident] = {}  # the least recently used first
_lock = threading.Lock()


def resident_copy(db: Db, selection: Selection) -> Resident | None:
    """None where keeping one wouldn't pay."""
    scope, space = selection.scope, selection.scope.space
    if space is None or selection.is_one_off or scope.passages * space.mean.nbytes > LARGEST_BYTES:
        return None
    key = selection.identity
    resident = _residents.get(key)
    if resident is None or resident.version != scope.version:
        pool = selection.first(db, None)
        vectors = load_vectors(db, pool, space)
        resident = Resident(scope.version, pool, vectors, vectors @ space.mean)
    with _lock:
        _residents.pop(key, None)
        _residents[key] = resident
        while sum(each.size for each in _residents.values()) > TOTAL_BYTES:
            del _residents[next(iter(_residents))]
    return resident
