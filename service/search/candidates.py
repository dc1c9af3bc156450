"""Chooses which passages to score: all of a small scope, or else a shortlist."""

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.filters import Filters
from service.search.helpers import meanwhile
from service.search.matching import match_words
from service.search.nearness import measure_nearness
from service.search.query import Query
from service.search.ranking import Ranking
from service.search.resident import is_small, resident_copy
from service.search.scope import Scope
from service.search.shortlist import Shortlist


class Candidates:
    """Making one needs neither Postgres nor the query's vector, so it can be done while that is being embedded."""

    def __init__(self, scope: Scope, query: Query, filters: Filters) -> None:
        self.query, self._scope, self._filters = query, scope, filters
        is_scored_whole = not scope.passages or (is_small(scope) and not query.required)
        self._shortlist = None if is_scored_whole else Shortlist(scope, query, filters)

    def rank(self, db: Db, vector: Vectors | None) -> Ranking:
        scope = self._scope
        if self._shortlist is None:
            whole = resident_copy(db, scope)
            kept = whole.where(self._filters.passed_by(whole.pool))
            nearness = kept.nearness(scope.space, vector)
            return Ranking(kept.pool, scope, self.query, match_words(kept.pool, scope), nearness)
        listed = self._shortlist.read(db, vector)
        pool = listed.where(self._filters.passed_by(listed))
        matches = meanwhile(lambda: match_words(pool, scope))
        nearness = measure_nearness(db, pool, scope.space, vector)
        return Ranking(pool, scope, self.query, matches(), nearness)
