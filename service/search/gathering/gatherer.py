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
    """Making one starts, on another thread, the part of a shortlist's work that needs no vector."""

    def __init__(self, haystack: Haystack, query: Query, keywords: Keywords, filters: Filters) -> None:
        self._haystack, self._keywords, self._filters = haystack, keywords, filters
        # A phrase must be checked against the text, which only the shortlist does.
        takes_all = not haystack.passages or (haystack.is_small and not query.required)
        self._shortlist = None if takes_all else second_thread().submit(Shortlist, haystack, query, keywords, filters)

    def gather(self, db: Db, vector: Vectors | None) -> Candidates:
        haystack, keywords, filters = self._haystack, self._keywords, self._filters
        if self._shortlist is None:
            return gather_all(resident_copy(db, haystack), haystack, keywords, vector, filters)
        listed = self._shortlist.result().read(db, vector)
        table = listed.where(filters.admit(listed))  # the neighbours that came along have not been filtered yet
        matches = second_thread().submit(match_words, table, keywords, haystack.mean_terms)
        nearness = measure_nearness(db, table, haystack.space, vector)
        return Candidates(table, matches.result(), nearness, filters.have_role(table))


def gather_all(
    resident: Resident, haystack: Haystack, keywords: Keywords, vector: Vectors | None, filters: Filters
) -> Candidates:
    """Every passage that the filters admit. Tests and benchmarks hold the shortlist up against this."""
    kept = resident.where(filters.admit(resident.table))
    matches = match_words(kept.table, keywords, haystack.mean_terms)
    return Candidates(kept.table, matches, kept.nearness(haystack.space, vector), filters.have_role(kept.table))
