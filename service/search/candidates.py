"""Chooses which passages to score: all of a small scope, or else the best by each arm and their neighbours."""

import heapq

import numpy as np

from service.catalog import Db
from service.search import keywords
from service.search.matching import match_words
from service.search.nearness import Nearness, Probe, measure_nearness
from service.search.pool import REACH, Pool
from service.search.query import Query
from service.search.ranking import Ranking
from service.search.scope import Filters, Scope
from service.search.selection import Selection

SCORE_ALL_UP_TO = 2500
KEYWORD_ROWS = 1500
KEYWORD_TERMS = 16
KEYWORD_CLAUSES = 48
SEEDS_PER_ARM = 100
SEEDS_WITH_NEIGHBOURS = 30


class Candidates:
    """Making one does the part of the work that needs no vector."""

    def __init__(self, db: Db, scope: Scope, query: Query, filters: Filters, all_up_to: int = SCORE_ALL_UP_TO) -> None:
        self.scope, self._query = scope, query
        self._selection = Selection(scope, query, filters)
        may_be_few = scope.passages <= all_up_to or self._selection.may_be_narrow
        self._pool = self._selection.first(db, all_up_to + 1) if may_be_few else Pool()
        self._is_whole = may_be_few and len(self._pool) <= all_up_to
        if not self._is_whole and (wanted := plan_keywords(scope)):
            self._pool = self._selection.holding(db, wanted, 2 * KEYWORD_ROWS) or self._pool
        self._matches = match_words(self._pool, scope, query)
        self._keyword_seeds = [] if self._is_whole else self._best_places()

    def rank(self, db: Db, probe: Probe | None) -> Ranking:
        pool, matches = self._pool, self._matches
        if not self._is_whole:
            vector_seeds = self._selection.nearest(db, probe, SEEDS_PER_ARM) if probe else []
            pool = self._selection.at(
                db, sorted(_with_neighbours(self._keyword_seeds) | _with_neighbours(vector_seeds))
            )
            matches = match_words(pool, self.scope, self._query)
        return Ranking(pool, self.scope, self._query, matches, measure_nearness(db, pool, self.scope, probe))

    def _best_places(self) -> list[int]:
        pool = self._pool
        order = Ranking(pool, self.scope, self._query, self._matches, Nearness.unknown(pool)).best_first()
        _, first_of_each_text = np.unique(pool["fingerprint"][order], return_index=True)
        return list(pool["place"][order[np.sort(first_of_each_text)[:SEEDS_PER_ARM]]].tolist())


def _with_neighbours(seeds: list[int]) -> set[int]:
    return {*seeds, *(seed + step for seed in seeds[:SEEDS_WITH_NEIGHBOURS] for step in range(-REACH, REACH + 1))}


def plan_keywords(scope: Scope) -> str | None:
    """Choose conjunctions of the query's terms that are expected to match about KEYWORD_ROWS passages.

    It starts from the rarest terms alone, and keeps replacing the clause that matches most by its pairings with each
    commoner term. What that leaves out holds only common terms, and so would score least.
    """
    terms = [int(index) for index in np.argsort(scope.frequencies) if scope.frequencies[index]][:KEYWORD_TERMS]
    shares = [scope.frequencies[index] / scope.passages for index in terms]
    clauses: list[tuple[float, tuple[int, ...]]] = [(-share, (rank,)) for rank, share in enumerate(shares)]
    heapq.heapify(clauses)
    while len(clauses) > 1 and -sum(share for share, _ in clauses) * scope.passages > KEYWORD_ROWS:
        share, clause = heapq.heappop(clauses)
        for rank in range(clause[-1] + 1, len(terms)):
            heapq.heappush(clauses, (share * shares[rank], (*clause, rank)))
    chosen = heapq.nsmallest(KEYWORD_CLAUSES, clauses)
    return (
        keywords.any_of(keywords.all_of(scope.terms[terms[rank]].id for rank in clause) for _, clause in chosen)
        if chosen
        else None
    )
