"""One search, from query to hits. Sessions and memories differ only in their shelves, and in how a hit is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from service.catalog import Db, Row
from service.content import Json
from service.grants import EVERY_PROJECT, Grant
from service.index.generations import Generation, active_generation, ensure_generation
from service.runtime import Runtime
from service.search import ranking
from service.search.candidates import Candidates
from service.search.nearness import Probe
from service.search.query import Query
from service.search.query_vector import start_embedding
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
        generation = _generation(runtime, db, grant.corpus)
        shelves = [shelf for shelf in search.shelves if shelf["passages"]]
        asked_for = [[name] for name in search.projects if name != EVERY_PROJECT]
        # All that needs no vector is done while the query is being embedded.
        embedding = start_embedding(runtime, generation, asked_for + [row["projects"] for row in shelves], search.text)
        query = Query.parse(search.text)
        candidates = Candidates(db, measure_scope(db, shelves, query), query, search.filters) if shelves else None
    # No connection is held meanwhile: a provider may take a second.
    vector, vector_state = embedding.result()
    hits: list[Row] = []
    if candidates:
        with runtime.catalog.reading() as db:
            probe = Probe.of(db, generation, candidates.scope, vector) if generation and vector is not None else None
            hits = _best_hits(db, search, query, candidates.rank(db, probe))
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


def _best_hits(db: Db, search: Search, query: Query, ranked: ranking.Ranking) -> list[Row]:
    """Read down the ranking until there are enough hits. Identical passages give one: the best that is visible."""
    order, ids, fingerprints = ranked.best_first(), ranked.pool["id"], ranked.pool["fingerprint"]
    hits: dict[int, Row] = {}
    start, size = 0, search.limit
    while start < len(order) and len(hits) < search.limit:
        rows = [row for row in order[start : start + size].tolist() if fingerprints[row] not in hits]
        found = search.read_hits(db, ids[rows].tolist()) if rows else {}
        for row in rows:
            hit, fingerprint = found.get(int(ids[row])), int(fingerprints[row])
            if hit and fingerprint not in hits and len(hits) < search.limit and query.is_satisfied_by(hit["text"]):
                hits[fingerprint] = {**hit, "explain": ranked.explain(row)}
        start, size = start + size, size * 2
    return list(hits.values())
