"""The ranker: a small linear model, which weighs each candidate's signals and adds them up."""

import numpy as np
from numpy.typing import NDArray

from service.search.gathering.candidates import Candidates
from service.search.haystack.haystack import Haystack
from service.search.ranking.relevance import fitting
from service.search.ranking.signals import read_signals
from service.search.scoring.weights import WEIGHTS
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

METHOD = "linear"
NEAR_TIE = 0.5  # about 4% of a good hit's score


class Ranking:
    """Its arrays have a row for each candidate, in the order of `candidates.table`."""

    def __init__(self, candidates: Candidates, haystack: Haystack, query: Query, keywords: Keywords) -> None:
        self.candidates, self.query, self.keywords = candidates, query, keywords
        signals = read_signals(candidates, query, keywords)
        self.names = list(signals)
        self.signals = np.array(list(signals.values()), float).T  # a column for each of `names`
        self.weights = np.array([WEIGHTS.get(name, 0) for name in signals])  # a new signal has none until it is fitted
        # When the query requires a phrase, every candidate holds it, and that is proof enough that it fits.
        self.fits = candidates.may_be_hit & (fitting(candidates, haystack, keywords) | bool(query.required))
        scores = self.signals @ self.weights
        self.later = self._bonus_for_the_latest(scores)
        self.scores = scores + self.later

    def best_first(self) -> NDArray[np.intp]:
        """The rows that fit the query. A tie goes to the later statement."""
        latest_first = self.candidates.table.latest_first
        rows = latest_first[self.fits[latest_first]]
        return rows[np.argsort(-self.scores[rows], kind="stable")]

    def _bonus_for_the_latest(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """A correction scores about the same as what it corrects. So when the best nearly tie, the latest wins."""
        bonus = np.zeros(len(scores))
        (tied,) = (self.fits & (scores > scores.max(initial=-np.inf, where=self.fits) - NEAR_TIE)).nonzero()
        said_at = self.candidates.table["said_at"][tied]
        if len(tied) and said_at.min() < said_at.max():
            bonus[tied[said_at == said_at.max()]] = NEAR_TIE
        return bonus
