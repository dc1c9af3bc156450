"""One small linear model over the signals, and its explanation."""

import numpy as np
from numpy.typing import NDArray

from service.content import Json
from service.search.pool import Pool
from service.search.query import Query
from service.search.query_vector import QueryVector
from service.search.scope import Scope
from service.search.signals import weigh_evidence

METHOD = "linear"
NEAR_ENOUGH = 0.25  # the cosine below which a passage needs a keyword to count

WEIGHTS = {
    "keywords": 1.0,
    "meaning": 1.0,
    "previous": 0.6,
    "next": 0.25,
    "two_away": 0.25,
    "session": 1.0,
    "speaker_named": 0.6,
    "user": 0.15,
    "tool": -0.3,
    "length": 0.3,
    "question": -0.1,
}


class Ranking:
    def __init__(self, pool: Pool, scope: Scope, query: Query, vector: QueryVector | None) -> None:
        self._pool, self._query = pool, query
        self._evidence = weigh_evidence(pool, scope, query, vector)
        self._shares = {name: WEIGHTS[name] * column for name, column in self._evidence.signals.items()}
        self._scores = np.sum(list(self._shares.values()), axis=0)

    def best_first(self) -> NDArray[np.intp]:
        """The rows that fit the query at all. A tie goes to the later statement."""
        fits = (self._evidence.lexical > 0) | (self._pool.cosine >= NEAR_ENOUGH) | bool(self._query.required)
        order = np.lexsort((-self._pool["id"], -self._pool["said_at"], -self._scores))
        return order[fits[order]]

    def explain(self, row: int) -> Json:
        lexical, cosine = self._evidence.lexical, self._pool.cosine
        matched = [
            term.word for term, count in zip(self._query.terms, self._evidence.counts[row], strict=True) if count
        ]
        return {
            "lexical": {**_standing(lexical, row), "matched": matched} if matched else None,
            "vector": None if np.isnan(cosine[row]) else _standing(cosine, row),
            "fused": round(float(self._scores[row]), 4),
            "signals": {name: round(float(share[row]), 4) for name, share in self._shares.items()},
        }


def _standing(scores: NDArray[np.float64], row: int) -> Json:
    return {"rank": int(np.count_nonzero(scores > scores[row])) + 1, "score": round(float(scores[row]), 4)}
