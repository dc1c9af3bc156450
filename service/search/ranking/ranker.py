"""The ranker: a small linear model, which weighs each candidate's signals and adds them up."""

import numpy as np
from numpy.typing import NDArray

from service.search.gathering.candidates import Candidates
from service.search.haystack.haystack import Haystack
from service.search.ranking import adjustments
from service.search.ranking.relevance import fitting
from service.search.ranking.signals import read_signals
from service.search.scoring.weights import WEIGHTS
from service.search.understanding.cues import Cue
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query

METHOD = "linear"


class Ranking:
    """Its arrays have a row for each candidate, in the order of `candidates.table`."""

    def __init__(self, candidates: Candidates, haystack: Haystack, query: Query, keywords: Keywords) -> None:
        self.candidates, self.query, self.keywords = candidates, query, keywords
        signals = read_signals(candidates, query, keywords)
        self.names = list(signals)
        self.signals = np.array(list(signals.values()), float).T  # a column for each of `names`
        self.weights = np.array([WEIGHTS.get(name, 0) for name in signals])  # a new signal has none until it is fitted
        # When the query requires a phrase or names only a time, every candidate has passed that test, which is enough.
        all_fit = bool(query.required) or query.is_only_about_time
        self.fits = candidates.may_be_hit & (all_fit or fitting(candidates, haystack, query, keywords))
        self.scores = self.signals @ self.weights
        self.adjustments: dict[str, adjustments.Scores] = {}
        table = candidates.table
        self._order = table.latest_first[self.fits[table.latest_first]]
        self._adjust("echo", adjustments.against_echoes(candidates, query, keywords))
        self._adjust("displaced", adjustments.against_scripts(candidates, self.scores, self.fits))
        self._adjust("later", adjustments.for_the_latest(table, self.scores, self.fits))
        self._adjust("near_copy", adjustments.against_near_copies(table, self.best_first()))
        if query.is_only_about_time or Cue.COURSE in query.cues:
            spread = adjustments.SPREAD_OF_A_DAY if query.is_only_about_time else adjustments.SPREAD_OF_A_COURSE
            self._adjust("same_session", adjustments.against_repeated_sessions(table, self.best_first(), spread))

    def best_first(self) -> NDArray[np.intp]:
        """The rows that fit the query. A tie goes to the later statement."""
        # Only a few rows move between calls, and a list that is nearly in order is sorted much sooner.
        self._order = self._order[np.argsort(-self.scores[self._order], kind="stable")]
        return self._order

    def _adjust(self, name: str, amounts: adjustments.Scores) -> None:
        self.adjustments[name] = amounts
        self.scores += amounts
