"""One search, from query to hits. Sessions and memories differ only in their shelves, and in how a hit is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from service.catalog import Db, Row
from service.content import Json
from service.grants import EVERY_PROJECT, Grant
from service.index.generations import active_generation, ensure_generation
from service.runtime import Runtime
from service.search import candidates, ranking
from service.search.pool import Pool
from service.search.query import Query
from service.search.query_vector import centre, embed_query
from service.search.scope import Filters, measure_scope

# Given passage ids, returns those that the caller may still see, each with its `text`. The index trails erasure and
# changes of visibility by a moment, so this has the last word.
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
    """Return the hits, each with its `explain`, and the fields that say how they were found."""
    with runtime.catalog.reading() as db:
        search = plan(db)
        generation = active_generation(db, grant.corpus)
    if generation is None:
        with runtime.catalog.writing() as db:
            ensure_generation(db, runtime.settings, grant.corpus)
            generation = active_generation(db, grant.corpus)
    query = Query.parse(search.text)
    shelves = [shelf for shelf in search.shelves if shelf["passages"]]
    project_sets = [[name] for name in search.projects if name != EVERY_PROJECT] + [row["projects"] for row in shelves]
    # No connection is held meanwhile: a provider may take a second.
    embedded, vector_state = embed_query(runtime, generation, project_sets, query.text)
    hits: list[Row] = []
    if shelves:
        with runtime.catalog.reading() as db:
            scope = measure_scope(db, shelves, query)
            vector = centre(db, generation, scope.shelf_ids, embedded) if generation and embedded is not None else None
            pool = candidates.gather(db, scope, query, search.filters, vector)
            hits = _best_hits(db, search, query, pool, ranking.Ranking(pool, scope, query, vector))
    return hits, {
        "mode": "lexical_only" if embedded is None else "hybrid",
        "vector": vector_state,
        "fusion": {"method": ranking.METHOD},
        "query": {"phrases": query.phrases, "terms": [term.word for term in query.terms]},
    }


def _best_hits(db: Db, search: Search, query: Query, pool: Pool, ranked: ranking.Ranking) -> list[Row]:
    """Read down the ranking until there are enough hits. Identical passages give one: the best that is visible."""
    order = ranked.best_first()
    hits: dict[int, Row] = {}
    start, size = 0, search.limit
    while start < len(order) and len(hits) < search.limit:
        rows = [row for row in order[start : start + size] if pool["fingerprint"][row] not in hits]
        found = search.read_hits(db, pool["id"][rows].tolist()) if rows else {}
        for row in rows:
            hit, fingerprint = found.get(int(pool["id"][row])), int(pool["fingerprint"][row])
            if hit and fingerprint not in hits and len(hits) < search.limit and query.is_satisfied_by(hit["text"]):
                hits[fingerprint] = {**hit, "explain": ranked.explain(row)}
        start, size = start + size, size * 2
    return list(hits.values())
