"""A stack whose home may outlive the run, and its ranker reached without HTTP."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from service.catalog.reader import Reader
from service.grants import Grant
from service.index.draining import MODEL_LOAD_SECONDS
from service.index.embedders import Embedders
from service.runtime import Runtime
from service.search.gathering.filters import Filters
from service.search.gathering.gatherer import Everything
from service.search.gathering.resident import Resident
from service.search.haystack.haystack import generation_to_search, open_haystack
from service.search.ranking.ranker import Ranking
from service.search.understanding.keywords import Keywords
from service.search.understanding.query import Query
from service.search.understanding.query_vector import QueryVector
from service.sessions.access import session_shelves
from tests.support.stack import Stack

CORPUS = "local"
GRANT = Grant("ana", CORPUS, ("*",))

_whole: dict[tuple[int, ...], Resident] = {}  # the project that was ranked last


@contextlib.contextmanager
def stack_at(home: Path | None, env: dict[str, str] | None = None) -> Iterator[Stack]:
    """Without a `home`, it is a scratch one."""
    with contextlib.closing(Stack(CORPUS)) as stack:
        stack.env |= env or {}
        if home:
            stack.home = home.absolute()
            stack.token_file = stack.home / stack.token_file.name
        yield stack.start()


def rank_exhaustively(runtime: Runtime, project: str, text: str, *, with_vectors: bool = True) -> Ranking:
    """Search's own ranking, over every passage of the project."""
    with Reader(runtime.catalog) as reader:
        generation = generation_to_search(runtime, reader.db, CORPUS)
        haystack = open_haystack(runtime, reader, generation, session_shelves(reader.db, GRANT, [project]))
        runtime.part(Embedders).of(generation, wait=MODEL_LOAD_SECONDS)
        vector = QueryVector(runtime, text).result(reader, generation, [[project]])[0] if with_vectors else None
        if haystack.version not in _whole:
            _whole.clear()
            _whole[haystack.version] = Resident.load(reader.db, haystack)
    query = Query.parse(text)
    keywords = Keywords.of(query, haystack)
    candidates = Everything(_whole[haystack.version], haystack, keywords, Filters()).candidates(vector)
    return Ranking(candidates, haystack, query, keywords)
