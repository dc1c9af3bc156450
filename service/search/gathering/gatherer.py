"""The two ways to gather candidates: take every passage of a small haystack, or else a shortlist."""

from service.catalog import Db
from service.index.embedder import Vectors
from service.search.gathering.candidates import Candidates
from service.search.gathering.filters import Filters
from service.search.gathering.matching import match_words
from service.search.gathering.nearness import measure_nearness
from service.search.gathering.resident import Resident, resident_copy
from service.search.gathering.shortlist import Shortlist
from service.search.haystack.haystack import Haystack
from service.search.threads import second_thread
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query


class Gatherer:
    """Making one does the part of the work that needs no vector."""

    def __init__(self, db: Db, haystack: Haystack, query: Query, keywords: Keywords, filters: Filters) -> None:
        # A phrase must be checked against the text, which only the shortlist does.
        takes_all = not haystack.passages or (haystack.is_small and not query.required)
        self._haystack, self._keywords, self._filters = haystack, keywords, filters
        self._way = (
            Everything(resident_copy(db, haystack), haystack, keywords, filters)
            if takes_all
            else Shortlist(haystack, query, keywords, filters)
        )

    def gather(self, db: Db, vector: Vectors | None) -> Candidates:
        if isinstance(self._way, Everything):
            return self._way.candidates(vector)
        haystack, filters = self._haystack, self._filters
        listed = self._way.read(db, vector)
        table = listed.where(filters.admit(listed))  # the neighbours that came along have not been filtered yet
        matches = second_thread().submit(match_words, table, self._keywords, haystack.mean_terms)
        nearness = measure_nearness(db, table, haystack.space, vector)
        return Candidates(table, matches.result(), nearness, filters.have_role(table))


class Everything:
    """Every passage that the filters admit. Tests and benchmarks hold the shortlist up against this."""

    def __init__(self, resident: Resident, haystack: Haystack, keywords: Keywords, filters: Filters) -> None:
        self._kept, self._space = resident.where(filters.admit(resident.table)), haystack.space
        self._matches = match_words(self._kept.table, keywords, haystack.mean_terms)
        self._have_role = filters.have_role(self._kept.table)

    def candidates(self, vector: Vectors | None) -> Candidates:
        return Candidates(self._kept.table, self._matches, self._kept.nearness(self._space, vector), self._have_role)
