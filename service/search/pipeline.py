"""One search, from its text to its hits. Sessions and memories differ only in their shelves and in how a hit is read.

The caller takes the last step, since it alone knows what a hit is:

    with Reader(runtime.catalog) as reader:
        hits = run_search(runtime, reader, search)
        while passage_ids := hits.next_to_read():
            hits.add(read_what_the_caller_may_see(reader.db, passage_ids))
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo

from service.catalog import Row
from service.catalog.reader import Reader
from service.runtime import Runtime
from service.search.gathering.filters import Filters
from service.search.gathering.gatherer import Gatherer
from service.search.haystack.haystack import open_haystack
from service.search.ranking.ranker import Ranking
from service.search.reading.hits import Hits
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query
from service.search.understanding.query_vector import embed_query


@dataclass(frozen=True)
class Search:
    text: str
    corpus: str
    projects: Sequence[str]  # those that the caller asked for, or else all that it was granted
    shelves: Sequence[Row]  # those of the projects' shelves that it may see
    filters: Filters
    limit: int
    zone: tzinfo = UTC  # the asker's, in which the days that the text names begin and end


def run_search(runtime: Runtime, reader: Reader, search: Search) -> Hits:
    haystack = open_haystack(runtime, reader, search.corpus, search.shelves)

    query = Query.parse(search.text, search.zone)
    keywords = Keywords.of(query, haystack)
    filters = replace(search.filters, periods=query.periods) if query.is_only_about_time else search.filters
    # The gatherer is made first, so that it can work on the keywords while the model works on the vector.
    gatherer = Gatherer(haystack, query, keywords, filters)
    vector, vector_state = embed_query(runtime, reader, haystack, search.projects, search.text)

    candidates = gatherer.gather(reader.db, None if query.is_only_about_time else vector)
    ranking = Ranking(candidates, haystack, query, keywords)
    return Hits(ranking, vector_state, search.limit)
