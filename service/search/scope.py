"""What one search may look at, with the statistics of exactly that and nothing outside the grant."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db, Row
from service.search.analysis import Term
from service.search.query import Query
from service.search.voices import Voice

MOST_TERMS = 32  # of a long query, only the rarest count

_FREQUENCIES = """
SELECT coalesce((
    SELECT sum(passages) FROM term_counts WHERE term = wanted.term AND shelf_id + 0 = ANY(%(shelf_ids)b::int[])
), 0)
FROM unnest(%(terms)b::int[]) WITH ORDINALITY wanted (term, position) ORDER BY position
"""


@dataclass(frozen=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    source_ids: Sequence[int] | None = None
    voices: Sequence[Voice] | None = None


@dataclass(frozen=True)
class Scope:
    shelf_ids: list[int]
    passages: int
    mean_terms: float
    terms: list[Term]  # the query's that count, in its order
    frequencies: NDArray[np.int64]  # how many passages hold each of them

    @property
    def rarity(self) -> NDArray[np.float64]:
        """Each term's inverse document frequency."""
        return np.log1p((np.maximum(self.passages - self.frequencies, 0) + 0.5) / (self.frequencies + 0.5))


def measure_scope(db: Db, shelves: Sequence[Row], query: Query) -> Scope:
    shelf_ids = [shelf["id"] for shelf in shelves]
    passages = sum(shelf["passages"] for shelf in shelves)
    found = np.array(db.column(_FREQUENCIES, terms=[term.id for term in query.terms], shelf_ids=shelf_ids), np.int64)
    kept = np.sort(np.lexsort((found, found == 0))[:MOST_TERMS])
    mean_terms = max(sum(shelf["terms"] for shelf in shelves) / max(passages, 1), 1)
    return Scope(shelf_ids, passages, mean_terms, [query.terms[index] for index in kept], found[kept])
