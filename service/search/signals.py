"""What speaks for each passage in a pool. Every signal is a column of numbers of about unit size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.search.pool import Pool
from service.search.query import Query
from service.search.query_vector import QueryVector
from service.search.scope import Scope
from service.search.traits import Trait
from service.search.voices import Voice

Column = NDArray[np.float64]

SATURATION, LENGTH_PENALTY = 1.2, 0.5  # BM25's k1 and b


@dataclass(frozen=True)
class Evidence:
    counts: NDArray[np.int64]  # of each query term, in each passage
    lexical: Column
    signals: dict[str, Column]


def count_terms(pool: Pool, query: Query) -> NDArray[np.int64]:
    wanted = np.array([term.id for term in query.terms], np.int32)
    # Sifting by the low bits first leaves few terms to look up exactly.
    sieve = np.zeros(1 << 16, bool)
    sieve[wanted & 0xFFFF] = True
    (positions,) = np.nonzero(sieve[pool.terms & 0xFFFF])
    found, columns = np.nonzero(pool.terms[positions, None] == wanted)
    rows = np.searchsorted(np.cumsum(pool.lengths), positions[found], side="right")
    return np.bincount(rows * len(wanted) + columns, minlength=len(pool) * len(wanted)).reshape(len(pool), len(wanted))


def bm25(counts: NDArray[np.int64], pool: Pool, scope: Scope) -> Column:
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * pool.lengths / scope.mean_terms)
    return np.asarray((counts * (SATURATION + 1) / (counts + damping[:, None])) @ scope.rarity)


def weigh_evidence(pool: Pool, scope: Scope, query: Query, vector: QueryVector | None) -> Evidence:
    counts = count_terms(pool, query)
    lexical = bm25(counts, pool, scope)
    keywords = _relative(lexical)
    meaning = _relative(np.nan_to_num(pool.similarity - (vector.baseline if vector else 0)))
    match = (keywords + meaning) / 2
    _, session = np.unique(pool["session"], return_inverse=True)
    best_in_session = np.zeros(len(pool))
    np.maximum.at(best_in_session, session, match)
    signals = {
        "keywords": keywords,
        "meaning": meaning,
        "previous": _at_distance(pool, match, -1),
        "next": _at_distance(pool, match, 1),
        "two_away": _at_distance(pool, match, -2) + _at_distance(pool, match, 2),
        "session": best_in_session[session],
        "speaker_named": np.isin(pool["speaker"], [term.id for term in query.terms]).astype(float),
        "user": (pool["voice"] == Voice.USER).astype(float),
        "tool": np.isin(pool["voice"], [Voice.TOOL_CALL, Voice.TOOL_RESULT]).astype(float),
        "length": np.log1p(np.minimum(pool["chars"], 400) / 50),
        "question": (pool["traits"] & Trait.ENDS_IN_QUESTION > 0).astype(float),
    }
    return Evidence(counts, lexical, signals)


def _relative(scores: Column) -> Column:
    """As a share of the best, which is the same whether the pool is the whole scope or only its top."""
    return np.asarray(np.maximum(scores, 0) / max(scores.max(initial=0), 1e-9))


def _at_distance(pool: Pool, values: Column, step: int) -> Column:
    order = np.argsort(pool["place"])
    neighbour = order[np.searchsorted(pool["place"][order], pool["place"] + step).clip(max=len(pool) - 1)]
    return np.where(pool["place"][neighbour] == pool["place"] + step, values[neighbour], 0)
