"""One small linear model over the signals, and its explanation."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from service.content import Json
from service.search.matching import Matches
from service.search.nearness import Nearness
from service.search.pool import Pool
from service.search.query import Query
from service.search.scope import Scope
from service.search.signals import read_signals

METHOD = "linear"
WEIGHTS_FILE = Path(__file__).with_name("weights.json")  # written by `python -m benchmarks.fit_ranking`
WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())
NEAR_TIE = 0.25  # about 2% of a good hit's score
NEAR_ENOUGH = 0.25


class Ranking:
    def __init__(self, pool: Pool, scope: Scope, query: Query, matches: Matches, nearness: Nearness) -> None:
        self.pool, self._scope, self._matches, self._nearness = pool, scope, matches, nearness
        signals = read_signals(pool, query, matches, nearness)
        self.names = list(signals)
        self.signals = np.array(list(signals.values()), float).T
        self._weights = np.array([WEIGHTS.get(name, 0) for name in signals])
        self._lexical = matches.exact @ matches.weights
        self.fits = (self._lexical > 0) | (nearness.cosine >= NEAR_ENOUGH) | bool(query.required)
        self.scores = self.signals @ self._weights
        self._later = self._break_near_tie()
        self.scores += self._later

    def best_first(self) -> NDArray[np.intp]:
        """The rows that fit the query at all. A tie goes to the later statement."""
        (rows,) = self.fits.nonzero()
        return rows[np.lexsort((-self.pool["id"][rows], -self.pool["said_at"][rows], -self.scores[rows]))]

    def explain(self, row: int) -> Json:
        cosine = self._nearness.cosine
        matched = [term.word for term, count in zip(self._scope.terms, self._matches.exact[row], strict=True) if count]
        shares = [*(self.signals[row] * self._weights).round(4).tolist(), self._later[row].item()]
        return {
            "lexical": {**_standing(self._lexical, row), "matched": matched} if matched else None,
            "vector": None if np.isnan(cosine[row]) else _standing(cosine, row),
            "fused": round(float(self.scores[row]), 4),
            "signals": {name: share for name, share in zip([*self.names, "later"], shares, strict=True) if share},
        }

    def _break_near_tie(self) -> NDArray[np.float64]:
        """A correction scores almost as what it corrects does, so the latest of those nearly first goes first."""
        bonus = np.zeros(len(self.pool))
        (rows,) = (self.fits & (self.scores > self.scores.max(initial=-np.inf, where=self.fits) - NEAR_TIE)).nonzero()
        said_at = self.pool["said_at"][rows]
        if len(rows) and said_at.min() < said_at.max():
            bonus[rows[said_at == said_at.max()]] = NEAR_TIE
        return bonus


def _standing(scores: NDArray[np.float64], row: int) -> Json:
    return {"rank": int(np.count_nonzero(scores > scores[row])) + 1, "score": round(float(scores[row]), 4)}
