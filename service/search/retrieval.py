"""One search, from query to hits. Sessions and memories differ only in their shelves, and in how a hit is read."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from service.catalog import Db, Row
from service.catalog.reader import Reader
from service.foundation.content import Json
from service.grants import EVERY_PROJECT, Grant
from service.index.embedders import Embedders
from service.index.generations import Generation, active_generation, ensure_generation
from service.runtime import Runtime
from service.search import ranking
from service.search.candidates import Candidates
from service.search.filters import Filters
from service.search.helpers import meanwhile
from service.search.query import Query
from service.search.query_vector import embed_query
from service.search.resident import MOST_PASSAGES
from service.search.scope import Scope
from service.search.sketch.cache import sketch_cache
from service.search.sketch.shelf_sketch import ShelfSketch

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
    """Return the hits, each with its `explain`, and the fields that say how they were found."""
    with Reader(runtime.catalog) as reader:
        search = plan(reader.db)
        generation = _generation(runtime, reader.db, grant.corpus)
        shelves = sorted((shelf for shelf in search.shelves if shelf["passages"]), key=lambda shelf: shelf["id"])
        sketches = _sketches(runtime, reader, [shelf["id"] for shelf in shelves], generation)
        is_large = sum(sketch.passages for sketch in sketches) > MOST_PASSAGES
        prepared = meanwhile(partial(_candidates, search, shelves, sketches, generation), if_=is_large)
        asked_for = [[name] for name in search.projects if name != EVERY_PROJECT]
        project_sets = asked_for + [shelf["projects"] for shelf in shelves]
        with reader.waiting() if generation and not runtime.part(Embedders).is_at_hand(generation) else nullcontext():
            vector, vector_state = embed_query(runtime, generation, project_sets, search.text)
        candidates = prepared()
        hits = _best_hits(reader.db, search, candidates.rank(reader.db, vector))
    return hits, {
        "mode": "lexical_only" if vector is None else "hybrid",
        "vector": vector_state,
        "fusion": {"method": ranking.METHOD},
        "query": {"phrases": candidates.query.phrases, "terms": [term.word for term in candidates.query.terms]},
    }


def _generation(runtime: Runtime, db: Db, corpus: str) -> Generation | None:
    if generation := active_generation(db, corpus):
        return generation
    with db.connection.transaction():
        ensure_generation(db, runtime.settings, corpus)
    return active_generation(db, corpus)


def _sketches(runtime: Runtime, reader: Reader, ids: list[int], generation: Generation | None) -> list[ShelfSketch]:
    cache = sketch_cache(runtime)
    found = cache.current(reader.db, ids, generation)
    if len(found) < len(ids):
        with reader.waiting():
            found |= {each: cache.refresh(each, generation) for each in ids if each not in found}
    return [found[each] for each in ids]


def _candidates(
    search: Search, shelves: Sequence[Row], sketches: Sequence[ShelfSketch], generation: Generation | None
) -> Candidates:
    query = Query.parse(search.text)
    return Candidates(Scope.of(shelves, sketches, generation, query), query, search.filters)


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
