"""Chooses which passages to score: all of a small scope, or else the best by each arm and their neighbours."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from service.catalog import Db
from service.index.vectors import HalfVector
from service.search import keywords
from service.search.analysis import analyse
from service.search.pool import Pool, load_pool
from service.search.query import Query
from service.search.query_vector import QueryVector
from service.search.scope import Filters, Scope
from service.search.signals import bm25, count_terms

SCORE_ALL_UP_TO = 2000
EXACT_VECTORS_UP_TO = 8000
KEYWORD_ROWS = 1500
KEYWORD_TERMS = 16
KEYWORD_CLAUSES = 48
SEEDS_PER_ARM = 40
REACH = 3


@dataclass(frozen=True)
class Condition:
    """The search's filters, as SQL about a row of `passages`."""

    sql: str
    params: dict[str, Any]


def gather(db: Db, scope: Scope, query: Query, filters: Filters, vector: QueryVector | None) -> Pool:
    condition = _condition(query, filters)
    params = {**condition.params, "shelf_ids": scope.shelf_ids}
    on_shelves = keywords.on_shelves(scope.shelf_ids)
    if "phrases" in params:
        params["phrases"] = keywords.all_of([on_shelves, params["phrases"]])
    in_scope = f"SELECT * FROM passages WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND {condition.sql}"
    if scope.passages <= SCORE_ALL_UP_TO:
        return load_pool(db, in_scope, params, vector)
    if condition.params.keys() - {"voices"}:
        few = load_pool(db, f"{in_scope} LIMIT {SCORE_ALL_UP_TO + 1}", params, vector)
        if len(few) <= SCORE_ALL_UP_TO:
            return few
    seeds = _keyword_seeds(db, scope, query, Condition(condition.sql, params))
    if vector:
        seeds += _vector_seeds(db, vector, Condition(condition.sql, params))
    if not seeds:
        return load_pool(db, f"{in_scope} LIMIT {SCORE_ALL_UP_TO if query.required else 0}", params, vector)
    places = sorted({seed + step for seed in seeds for step in range(-REACH, REACH + 1)})
    around = f"""
        SELECT passage.* FROM unnest(%(places)b::bigint[]) wanted,
            LATERAL (SELECT * FROM passages WHERE place = wanted LIMIT 1) passage
        WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND {condition.sql}"""
    return load_pool(db, around, {**params, "places": places}, vector)


def _condition(query: Query, filters: Filters) -> Condition:
    phrases = {phrase: analyse(phrase) for phrase in query.required}
    sequences = [keywords.in_sequence(words) for words in phrases.values() if words]
    clauses = {
        "since": ("said_at >= %(since)s", filters.since),
        "until": ("said_at <= %(until)s", filters.until),
        "source_ids": ("source_id = ANY(%(source_ids)s::int[])", filters.source_ids),
        "voices": ("voice = ANY(%(voices)s::smallint[])", filters.voices and [voice.value for voice in filters.voices]),
        "phrases": ("keywords @@ %(phrases)s::tsquery", keywords.all_of(sequences) if sequences else None),
        "symbols": (
            "strpos(text, %(symbols)s) > 0",
            next((text for text, words in phrases.items() if not words), None),
        ),
    }
    used = {name: clause for name, clause in clauses.items() if clause[1] is not None}
    return Condition(
        " AND ".join(sql for sql, _ in used.values()) or "true", {name: value for name, (_, value) in used.items()}
    )


def _keyword_seeds(db: Db, scope: Scope, query: Query, condition: Condition) -> list[int]:
    if not (clauses := plan_keywords(scope)):
        return []
    wanted = keywords.any_of(keywords.all_of(query.terms[index].id for index in clause) for clause in clauses)
    matching = f"""
        SELECT * FROM passages WHERE keywords @@ %(wanted)s::tsquery AND {condition.sql} LIMIT {4 * KEYWORD_ROWS}"""
    params = {**condition.params, "wanted": keywords.all_of([keywords.on_shelves(scope.shelf_ids), wanted])}
    pool = load_pool(db, matching, params, None)
    order = np.lexsort((-pool["said_at"], -bm25(count_terms(pool, query), pool, scope)))
    _, first_of_each_text = np.unique(pool["fingerprint"][order], return_index=True)
    return list(map(int, pool["place"][order[np.sort(first_of_each_text)[:SEEDS_PER_ARM]]]))


def plan_keywords(scope: Scope) -> list[tuple[int, ...]]:
    """Choose conjunctions of the query's terms, by index, that are expected to match about KEYWORD_ROWS passages.

    It starts from the rarest terms alone, and keeps replacing the clause that matches most by its pairings with each
    commoner term. What that leaves out holds only common terms, and so would score least.
    """
    terms = [int(index) for index in np.argsort(scope.frequencies) if scope.frequencies[index]][:KEYWORD_TERMS]
    shares = [scope.frequencies[index] / scope.passages for index in terms]
    clauses: list[tuple[float, tuple[int, ...]]] = [(-share, (rank,)) for rank, share in enumerate(shares)]
    heapq.heapify(clauses)
    while len(clauses) > 1 and -sum(share for share, _ in clauses) * scope.passages > KEYWORD_ROWS:
        share, clause = heapq.heappop(clauses)
        for rank in range(clause[-1] + 1, len(terms)):
            heapq.heappush(clauses, (share * shares[rank], (*clause, rank)))
    return [tuple(terms[rank] for rank in clause) for _, clause in heapq.nsmallest(KEYWORD_CLAUSES, clauses)]


def _vector_seeds(db: Db, vector: QueryVector, condition: Condition) -> list[int]:
    generation = vector.generation
    if generation.has_graph and vector.vectors_in_scope > EXACT_VECTORS_UP_TO:
        # Written as the graph's index is, and with the shelf hidden from the planner, so that the graph is used.
        column, shelf = f"embedding::halfvec({generation.dimension})", "shelf_id + 0"
    else:
        column, shelf = "embedding", "shelf_id"
    passes = f"(SELECT {condition.sql} FROM passages WHERE id = passage_id)" if condition.sql != "true" else "true"
    nearest = f"""
        SELECT (SELECT place FROM passages WHERE id = passage_id) FROM (
            SELECT passage_id FROM vectors
            WHERE generation_id = {generation.id} AND {shelf} = ANY(%(shelf_ids)s::int[]) AND {passes}
            ORDER BY {column} <#> %(centred)s::halfvec LIMIT {SEEDS_PER_ARM}
        ) nearest"""
    return db.column(nearest, centred=HalfVector.of(vector.centred), **condition.params)
