"""One small linear model over the signals, and its explanation."""

import json
import math
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from service.foundation.content import Json
from service.search.matching import Matches
from service.search.nearness import Nearness
from service.search.pool import Pool
from service.search.query import Query
from service.search.relevance import fitting
from service.search.scope import Scope
from service.search.signals import read_signals

METHOD = "linear"
WEIGHTS_FILE = Path(__file__).with_name("weights.json")  # written by `python -m benchmarks.fit_ranking`
WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())
NEAR_TIE = 0.5  # about 4% of a good hit's score


class Ranking:
    def __init__(self, pool: Pool, scope: Scope, query: Query, matches: Matches, nearness: Nearness) -> None:
        self.pool, self._matches, self._nearness = pool, matches, nearness
        self._words = [term.word for term in scope.terms]
        signals = read_signals(pool, scope, query, matches, nearness)
        self.names = list(signals)
        self.signals = np.array(list(signals.values()), float).T
        self._weights = np.array([WEIGHTS.get(name, 0) for name in signals])
        self._lexical = matches.exact @ scope.weights
        self.fits = fitting(pool, scope, matches, nearness) | bool(query.required)
        self.scores = self.signals @ self._weights
        self._later = self._break_near_tie()
        self.scores += self._later

    def best_first(self) -> NDArray[np.intp]:
        """The rows that fit the query at all. A tie goes to the later statement."""
        rows = self.pool.latest_first[self.fits[self.pool.latest_first]]
        return rows[np.argsort(-self.scores[rows], kind="stable")]

    def explain(self, rows: list[int]) -> list[Json]:
        names = [*self.names, "later"]
        shares = np.column_stack([self.signals[rows] * self._weights, self._later[rows]]).round(4).tolist()
        matched = [list(compress(self._words, counts)) for counts in self._matches.exact[rows].tolist()]
        lexical, vector = _standings(self._lexical, rows), _standings(self._nearness.cosine, rows)
        return [
            {
                "lexical": {**lexical[hit], "matched": matched[hit]} if matched[hit] else None,
                "vector": None if math.isnan(vector[hit]["score"]) else vector[hit],
                "fused": fused,
                "signals": {name: share for name, share in zip(names, shares[hit], strict=True) if share},
            }
            for hit, fused in enumerate(self.scores[rows].round(4).tolist())
        ]

    def _break_near_tie(self) -> NDArray[np.float64]:
        """A correction scores almost as what it corrects does, so the latest of those nearly first goes first."""
        bonus = np.zeros(len(self.pool))
        (rows,) = (self.fits & (self.scores > self.scores.max(initial=-np.inf, where=self.fits) - NEAR_TIE)).nonzero()
        said_at = self.pool["said_at"][rows]
        if len(rows) and said_at.min() < said_at.max():
            bonus[rows[said_at == said_at.max()]] = NEAR_TIE
        return bonus


def _standings(scores: NDArray[np.floating], rows: list[int]) -> list[Json]:
    ranks = (scores > scores[rows, None]).sum(axis=1) + 1
    return [
        {"rank": rank, "score": round(score, 4)}
        for rank, score in zip(ranks.tolist(), scores[rows].tolist(), strict=True)
    ]
