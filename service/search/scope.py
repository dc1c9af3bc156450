"""What one search may look at, with the statistics of exactly that and nothing outside the grant."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db, Row
from service.index.embedder import Vectors
from service.index.generations import Generation
from service.search.analysis import Term
from service.search.query import Query
from service.search.sql import ON_SHELVES, array, unseen
from service.search.voices import Voice

MOST_TERMS = 32  # of a long query, only the rarest count
# In a handful of passages the mean is mostly the passages themselves, so it is shrunk towards zero.
MEAN_PRIOR_VECTORS = 50

# Whatever changes a shelf's passages or vectors also rewrites its row in `shelves` or in `vector_totals`, and `xmin`
# names the transaction that last did.
_STATISTICS = f"""
SELECT ARRAY(
           SELECT (SELECT coalesce(sum(passages), 0) FROM term_counts WHERE term = wanted.term AND {ON_SHELVES})
           FROM unnest({unseen("terms", "int[]")}) WITH ORDINALITY wanted (term, position) ORDER BY position
       ) AS frequencies,
       coalesce(sum(vectors), 0)::int8 AS vectors, vector_send(sum(total)) AS total,
       concat(string_agg(concat(generation_id, ':', xmin), ' ' ORDER BY shelf_id), '/', (
           SELECT string_agg(xmin::text, ' ' ORDER BY id) FROM shelves WHERE id = ANY({unseen("shelf_ids", "int[]")})
       )) AS version
FROM vector_totals WHERE generation_id = {unseen("generation_id", "int")} AND {ON_SHELVES}
"""


@dataclass(frozen=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    source_ids: Sequence[int] | None = None
    voices: Sequence[Voice] | None = None


@dataclass(frozen=True)
class Space:
    """A scope's vectors."""

    generation: Generation
    count: int
    mean: Vectors


@dataclass(frozen=True)
class Scope:
    shelf_ids: list[int]
    version: str  # differs after any change to its passages or vectors
    passages: int
    mean_terms: float
    terms: list[Term]  # the query's that count, in its order
    frequencies: NDArray[np.int64]  # how many passages hold each of them
    space: Space | None

    @cached_property
    def rarity(self) -> NDArray[np.float64]:
        """Each term's inverse document frequency."""
        return np.log1p((np.maximum(self.passages - self.frequencies, 0) + 0.5) / (self.frequencies + 0.5))


def measure_scope(db: Db, shelves: Sequence[Row], generation: Generation | None, query: Query) -> Scope:
    shelf_ids = sorted(shelf["id"] for shelf in shelves)
    terms = array(term.id for term in query.terms)
    found = db.one(_STATISTICS, terms=terms, shelf_ids=array(shelf_ids), generation_id=generation and generation.id)
    frequencies = np.array(found["frequencies"], np.int64)
    kept = np.sort(np.lexsort((frequencies, frequencies == 0))[:MOST_TERMS])
    passages = sum(shelf["passages"] for shelf in shelves)
    space = None
    if generation and found["vectors"]:
        total = np.frombuffer(found["total"], ">f4", offset=4)
        space = Space(generation, found["vectors"], total / np.float32(found["vectors"] + MEAN_PRIOR_VECTORS))
    return Scope(
        shelf_ids,
        found["version"],
        passages,
        mean_terms=max(sum(shelf["terms"] for shelf in shelves) / max(passages, 1), 1),
        terms=[query.terms[index] for index in kept],
        frequencies=frequencies[kept],
        space=space,
    )
