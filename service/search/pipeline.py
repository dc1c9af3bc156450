"""One search, from its text to its hits. Sessions and memories differ only in their shelves and in how a hit is read.

The caller takes the last step, since it alone knows what a hit is:

    with Reader(runtime.catalog) as reader:
        hits = run_search(runtime, reader, search)
        while passage_ids := hits.next_to_read():
            hits.add(read_what_the_caller_may_see(reader.db, passage_ids))
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo

from service.catalog import Row
from service.catalog.reader import Reader
from service.grants import EVERY_PROJECT
from service.runtime import Runtime
from service.search.gathering.filters import Filters
from service.search.gathering.gatherer import Gatherer
from service.search.haystack.haystack import generation_to_search, open_haystack
from service.search.ranking.ranker import Ranking
from service.search.reading.hits import Hits
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query
from service.search.understanding.query_vector import QueryVector


@dataclass(frozen=True)
class Search:
    text: str
    vector: QueryVector
    corpus: str
    projects: Sequence[str]  # those that the caller asked for, or else all that it was granted
    shelves: Sequence[Row]  # those of the projects' shelves that it may see
    filters: Filters
    limit: int
    zone: tzinfo = UTC  # the asker's, in which the days that the text names begin and end

    @property
    def project_sets(self) -> Iterator[Sequence[str]]:
        """Each project that it names, and the projects of each shelf that it looks through."""
        yield from ([project] for project in self.projects if project != EVERY_PROJECT)
        yield from (shelf["projects"] for shelf in self.shelves if shelf["passages"])


def run_search(runtime: Runtime, reader: Reader, search: Search) -> Hits:
    generation = generation_to_search(runtime, reader.db, search.corpus)
    haystack = open_haystack(runtime, reader, generation, search.shelves)

    query = Query.parse(search.text, search.zone)
    keywords = Keywords.of(query, haystack)
    filters = replace(search.filters, periods=query.periods) if query.is_only_about_time else search.filters
    gatherer = Gatherer(reader.db, haystack, query, keywords, filters)
    # The vector is wanted last, so that the model works on it while the keywords are dealt with.
    vector, vector_state = search.vector.result(reader, generation, search.project_sets)

    candidates = gatherer.gather(reader.db, None if query.is_only_about_time else vector)
    ranking = Ranking(candidates, haystack, query, keywords)
    return Hits(ranking, vector_state, search.limit)
