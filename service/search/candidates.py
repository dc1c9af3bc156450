"""Chooses which passages to score: all of a small scope, or else a shortlist."""

from collections.abc import Callable

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.filters import Filters
from service.search.matching import match_words
from service.search.nearness import Nearness, measure_nearness
from service.search.pool import Pool, load_pool
from service.search.query import Query
from service.search.ranking import Ranking
from service.search.resident import is_small, resident_copy
from service.search.scope import Scope
from service.search.shortlist import Shortlist

# Finishes a search once the query's vector, if there is to be one, has arrived.
Rank = Callable[[Db, Vectors | None], Ranking]


def prepare_ranking(db: Db, scope: Scope, query: Query, filters: Filters) -> Rank:
    if not scope.passages:
        return lambda db, vector: rank_pool(db, Pool.of_facts(b""), scope, query, None)
    if is_small(scope) and not query.required:
        return _all_of(db, scope, query, filters)
    return _shortlist_of(scope, query, filters)


def rank_pool(db: Db, pool: Pool, scope: Scope, query: Query, vector: Vectors | None) -> Ranking:
    if scope.space is None or vector is None:
        nearness = Nearness.unknown(pool)
    else:
        nearness = measure_nearness(db, pool, scope.space, vector)
    return Ranking(pool, scope, query, match_words(pool, scope), nearness)


def _all_of(db: Db, scope: Scope, query: Query, filters: Filters) -> Rank:
    resident = resident_copy(db, scope)
    resident = resident.where(filters.passed_by(resident.pool))
    matches = match_words(resident.pool, scope)
    return lambda db, vector: Ranking(resident.pool, scope, query, matches, resident.nearness(scope.space, vector))


def _shortlist_of(scope: Scope, query: Query, filters: Filters) -> Rank:
    shortlist = Shortlist(scope, query, filters)

    def rank(db: Db, vector: Vectors | None) -> Ranking:
        pool = load_pool(db, scope.shelf_ids, "place", shortlist.places(db, vector))
        return rank_pool(db, pool.where(filters.passed_by(pool)), scope, query, vector)

    return rank
