"""One search, from query to hits. Sessions and memories differ only in their shelves, and in how a hit is read."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

from service.catalog import Db, Row
from service.content import Json
from service.grants import EVERY_PROJECT, Grant
from service.index.generations import Generation, active_generation, ensure_generation
from service.process_local import ProcessLocal
from service.runtime import Runtime
from service.search import ranking
from service.search.candidates import prepare_ranking
from service.search.filters import Filters
from service.search.query import Query
from service.search.query_vector import embed_query
from service.search.scope import Scope
from service.turns import standing_aside

HELPERS = 64  # well above the requests that work at once, so that none waits behind a slow provider

_helpers = ProcessLocal(lambda: ThreadPoolExecutor(HELPERS, thread_name_prefix="search"))

# Given passage ids, returns those that the caller may still see. The index trails erasure and changes of visibility
# by a moment, so this has the last word.
ReadHits = Callable[[Db, list[int]], Mapping[int, Row]]


@dataclass(frozen=True)
class Search:
    text: str
    projects: Sequence[str]
    shelves: Sequence[Row]
    filters: Filters
    limit: int
    read_hits: ReadHits


def retrieve(runtime: Runtime, grant: Grant, plan: Callable[[Db], Search]) -> tuple[list[Row], Json]:
    """Return the hits, each with its `explain`, and the fields that say how they were found.

    All that needs no vector is done while the query is being embedded. No connection is held while waiting for the
    vector, since a provider may take a second.
    """
    sketches = runtime.sketches.get()
    with runtime.catalog.reading() as db:
        search = plan(db)
        generation = _generation(runtime, db, grant.corpus)
        shelves = [shelf for shelf in search.shelves if shelf["passages"]]
        asked_for = [[name] for name in search.projects if name != EVERY_PROJECT]
        project_sets = asked_for + [shelf["projects"] for shelf in shelves]
        embedding = _helpers.get().submit(embed_query, runtime, generation, project_sets, search.text)
        shelf_ids = sorted(shelf["id"] for shelf in shelves)
        current = sketches.current(db, shelf_ids, generation)
    in_scope = [current.get(each) or sketches.refresh(each, generation, spared=shelf_ids) for each in shelf_ids]
    query = Query.parse(search.text)
    rank = prepare_ranking(runtime.catalog, Scope.of(shelves, in_scope, generation, query), query, search.filters)
    with standing_aside() if generation and generation.url else nullcontext():
        vector, vector_state = embedding.result()
    with runtime.catalog.reading() as db:
        hits = _best_hits(db, search, rank(db, vector))
    return hits, {
        "mode": "lexical_only" if vector is None else "hybrid",
        "vector": vector_state,
        "fusion": {"method": ranking.METHOD},
        "query": {"phrases": query.phrases, "terms": [term.word for term in query.terms]},
    }


def _generation(runtime: Runtime, db: Db, corpus: str) -> Generation | None:
    if generation := active_generation(db, corpus):
        return generation
    with db.connection.transaction():
        ensure_generation(db, runtime.settings, corpus)
    return active_generation(db, corpus)


def _best_hits(db: Db, search: Search, ranked: ranking.Ranking) -> list[Row]:
    """Read down the ranking until there are enough hits. Identical passages give one: the best that is visible."""
    order, ids, fingerprints = ranked.best_first(), ranked.pool["id"], ranked.pool["fingerprint"]
    hits: dict[int, tuple[int, Row]] = {}
    start, size = 0, search.limit
    while start < len(order) and len(hits) < search.limit:
        rows = [row for row in order[start : start + size].tolist() if fingerprints[row] not in hits]
        found = search.read_hits(db, ids[rows].tolist()) if rows else {}
        for row in rows:
            hit = found.get(int(ids[row]))
            if hit and len(hits) < search.limit:
                hits.setdefault(int(fingerprints[row]), (row, hit))
        start, size = start + size, size * 2
    explanations = ranked.explain([row for row, _ in hits.values()])
    return [{**hit, "explain": why} for (_, hit), why in zip(hits.values(), explanations, strict=True)]
