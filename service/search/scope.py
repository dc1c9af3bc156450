"""What one search may look at, with the statistics of exactly that and nothing outside the grant."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db, Row
from service.search.query import Query
from service.search.voices import Voice

_FREQUENCIES = """
SELECT term, sum(passages) AS passages FROM term_counts
WHERE term = ANY(%(terms)s::int[]) AND shelf_id + 0 = ANY(%(shelf_ids)s::int[]) GROUP BY term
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
    frequencies: NDArray[np.int64]  # how many passages hold each of the query's terms

    @property
    def rarity(self) -> NDArray[np.float64]:
        """Each term's inverse document frequency."""
        return np.log1p((np.maximum(self.passages - self.frequencies, 0) + 0.5) / (self.frequencies + 0.5))


def measure_scope(db: Db, shelves: Sequence[Row], query: Query) -> Scope:
    shelf_ids = [shelf["id"] for shelf in shelves]
    passages = sum(shelf["passages"] for shelf in shelves)
    term_ids = [term.id for term in query.terms]
    found = {row["term"]: row["passages"] for row in db.rows(_FREQUENCIES, terms=term_ids, shelf_ids=shelf_ids)}
    return Scope(
        shelf_ids,
        passages,
        mean_terms=max(sum(shelf["terms"] for shelf in shelves) / max(passages, 1), 1),
        frequencies=np.array([found.get(term, 0) for term in term_ids], np.int64),
    )
