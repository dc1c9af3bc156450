"""A stack whose home may outlive the run, and its ranker reached without HTTP."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from service.grants import Grant
from service.index.generations import active_generation
from service.runtime import Runtime
from service.search.candidates import Candidates
from service.search.nearness import Probe
from service.search.query import Query
from service.search.query_vector import start_embedding
from service.search.ranking import Ranking
from service.search.scope import Filters, measure_scope
from service.sessions.access import session_shelves
from tests.support.stack import Stack

CORPUS = "local"
GRANT = Grant("ana", CORPUS, ("*",))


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
        vector, _ = start_embedding(runtime, generation, [[project]], text).result()
        assert generation and vector is not None, "The model is not loaded."
        scope = measure_scope(db, session_shelves(db, GRANT, [project]), query)
        probe = Probe.of(db, generation, scope, vector) if with_vectors else None
        return Candidates(db, scope, query, Filters(), all_up_to=scope.passages).rank(db, probe)
