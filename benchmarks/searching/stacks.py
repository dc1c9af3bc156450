"""A stack whose home may outlive the run, and its ranker reached without HTTP."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from service.grants import Grant
from service.index.draining import MODEL_LOAD_SECONDS
from service.index.embedders import Embedders
from service.index.generations import active_generation
from service.runtime import Runtime
from service.search.matching import match_words
from service.search.query import Query
from service.search.query_vector import embed_query
from service.search.ranking import Ranking
from service.search.resident import Resident, load_whole
from service.search.scope import Scope
from service.search.sketch.cache import sketch_cache
from service.sessions.access import session_shelves
from tests.support.stack import Stack

CORPUS = "local"
GRANT = Grant("ana", CORPUS, ("*",))

_whole: dict[tuple[int, ...], Resident] = {}  # the project that was ranked last


@contextlib.contextmanager
def stack_at(home: Path | None) -> Iterator[Stack]:
    """Without a `home`, it is a scratch one."""
    with contextlib.closing(Stack(CORPUS)) as stack:
        if home:
            stack.home = home.absolute()
            stack.token_file = stack.home / stack.token_file.name
        yield stack.start()


def rank_exhaustively(runtime: Runtime, project: str, text: str, *, with_vectors: bool = True) -> Ranking:
    """Search's own ranking, over every passage of the project."""
    with runtime.catalog.reading() as db:
        query, generation = Query.parse(text), active_generation(db, CORPUS)
        runtime.part(Embedders).of(generation, wait=MODEL_LOAD_SECONDS)
        vector = embed_query(runtime, generation, [[project]], text)[0] if with_vectors else None
        shelves = session_shelves(db, GRANT, [project])
        shelf_ids = [shelf["id"] for shelf in shelves]
        sketches = [sketch_cache(runtime).refresh(each, generation) for each in shelf_ids]
        scope = Scope.of(shelves, sketches, generation, query)
        if scope.version not in _whole:
            _whole.clear()
            _whole[scope.version] = load_whole(db, scope)
    whole = _whole[scope.version]
    return Ranking(whole.pool, scope, query, match_words(whole.pool, scope), whole.nearness(scope.space, vector))
