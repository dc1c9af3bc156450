"""Chooses which passages to score: all of a small scope, or else the best by each arm and their neighbours."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np

from service.catalog import Db
from service.index.embedder import Vectors
from service.search import keywords
from service.search.cues import Cue
from service.search.keyword_plan import plan_keywords
from service.search.matching import match_words
from service.search.nearness import Nearness, measure_nearness
from service.search.pool import REACH, Pool
from service.search.query import Query
from service.search.ranking import Ranking
from service.search.resident import Resident, resident_copy
from service.search.scope import Scope
from service.search.selection import Selection

SCORE_ALL_UP_TO = 2500
SCORE_ALL_FILTERED_UP_TO = 5000  # under a filter the arms do worse, since it takes most of what they find
FEWEST_BY_KEYWORDS, FILL_UP_WITH = 10, 200
# Passages of the kind that a query asks for outrank better matches, so the index is asked for more of them.
FAVOURED = {Cue.ABOUT_ME: keywords.BY_USER, Cue.TIME: keywords.TELLS_TIME}
FAVOURED_ONE_IN = 5
LATEST_PERIODS, LONGEST_PERIOD = 2, timedelta(days=14)  # of those that a query names, to be read through


class Effort(NamedTuple):
    keyword_rows: int  # asked of the index
    keyword_entries: int  # that it may read
    keyword_seeds: int  # the best of the rows
    vector_seeds: int
    with_neighbours: int  # of each arm's seeds


FOR_SESSIONS = Effort(
    keyword_rows=1500, keyword_entries=15_000, keyword_seeds=100, vector_seeds=200, with_neighbours=50
)
# A memory ranks on its own match, so the best are near the top of an arm.
FOR_MEMORIES = Effort(keyword_rows=500, keyword_entries=6000, keyword_seeds=50, vector_seeds=50, with_neighbours=0)


class Candidates:
    """A pool whose words have been matched, so that only the vector is still needed to rank it."""

    def __init__(self, scope: Scope, query: Query, pool: Pool, resident: Resident | None = None) -> None:
        self._scope, self._query, self._pool, self._resident = scope, query, pool, resident
        self._matches = match_words(pool, scope, query)

    def rank(self, db: Db, vector: Vectors | None) -> Ranking:
        space = self._scope.space
        if space is None or vector is None:
            nearness = Nearness.unknown(self._pool)
        elif self._resident:
            nearness = self._resident.nearness(space, vector)
        else:
            nearness = measure_nearness(db, self._pool, space, vector)
        return Ranking(self._pool, self._scope, self._query, self._matches, nearness)


def all_if_few(db: Db, selection: Selection) -> Candidates | None:
    scope, query = selection.scope, selection.query
    if not scope.passages:
        return Candidates(scope, query, Pool())
    if scope.passages <= SCORE_ALL_UP_TO:
        resident = resident_copy(db, selection)
        return Candidates(scope, query, resident.pool if resident else selection.first(db, None), resident)
    if selection.seems_within(db, SCORE_ALL_FILTERED_UP_TO):
        pool = selection.first(db, SCORE_ALL_FILTERED_UP_TO + 1)
        if len(pool) <= SCORE_ALL_FILTERED_UP_TO:
            return Candidates(scope, query, pool)
    return None


def keyword_seeds(db: Db, selection: Selection) -> list[int]:
    """The places of the passages that rank best without vectors, best first."""
    pool = _by_keywords(db, selection)
    # A weak match from a date that the query names outranks better ones, and the index wouldn't have offered it.
    for period in sorted(selection.query.periods)[-LATEST_PERIODS:]:
        if period.end - period.start <= LONGEST_PERIOD:
            pool = pool.joined_with(selection.said_in(db, period, _effort(selection).keyword_rows))
    order = Candidates(selection.scope, selection.query, pool).rank(db, None).best_first()
    _, first_of_each_text = np.unique(pool["fingerprint"][order], return_index=True)
    return list(pool["place"][order[np.sort(first_of_each_text)[: _effort(selection).keyword_seeds]]].tolist())


def vector_seeds(db: Db, selection: Selection, vector: Vectors) -> list[int]:
    return selection.nearest(db, vector, _effort(selection).vector_seeds)


def around(db: Db, selection: Selection, *arms: list[int]) -> Candidates:
    leading = [seed for seeds in arms for seed in seeds[: _effort(selection).with_neighbours]]
    places = {seed + step for seed in leading for step in range(-REACH, REACH + 1)}.union(*arms)
    return Candidates(selection.scope, selection.query, selection.at(db, places))


def _effort(selection: Selection) -> Effort:
    return FOR_MEMORIES if selection.is_of_memories else FOR_SESSIONS


def _by_keywords(db: Db, selection: Selection) -> Pool:
    scope, rows = selection.scope, _effort(selection).keyword_rows
    pool = selection.holding(db, _wanted(selection), 2 * rows) if scope.frequencies.any() else Pool()
    if len(pool) >= FEWEST_BY_KEYWORDS:
        return pool
    # The terms meet less often than chance would have them, or the filters took most. Any term will have to do.
    if selection.query.required:
        return pool.joined_with(selection.first(db, FILL_UP_WITH))
    if scope.frequencies.sum() > rows:
        return pool.joined_with(selection.holding(db, keywords.any_of(term.id for term in scope.terms), FILL_UP_WITH))
    return pool


def _wanted(selection: Selection) -> str:
    rows, entries, *_ = _effort(selection)
    favoured = [mark for cue, mark in FAVOURED.items() if cue in selection.query.cues]
    if selection.is_of_memories or not favoured:
        return plan_keywords(selection.scope, rows, entries)
    wider = [keywords.any_of(favoured), plan_keywords(selection.scope, FAVOURED_ONE_IN * rows, entries)]
    return keywords.any_of([keywords.all_of(wider), plan_keywords(selection.scope, rows // 2, entries)])
