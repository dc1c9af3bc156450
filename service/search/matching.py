"""How the words of each passage in a pool match the query's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.search.pool import Pool
from service.search.query import Query
from service.search.scope import Scope
from service.search.thesaurus import related_terms

SATURATION, LENGTH_PENALTY = 1.2, 0.5  # BM25's k1 and b
FAINT = 0.3  # the weight of a term that only frames the question, or names a speaker
_SIEVE = 0xFFFF


@dataclass(frozen=True)
class Matches:
    """Each table has a row for each passage, and a column for each of the scope's terms."""

    weights: NDArray[np.float32]  # of each term
    speakers: list[int]  # the terms that name one, in the query's order
    exact: NDArray[np.float32]  # BM25's saturated counts
    loose: NDArray[np.float32]  # the same, with part credit for related words
    paired: NDArray[np.bool_]  # whether it stands next to the term that it is next to in the query


def match_words(pool: Pool, scope: Scope, query: Query) -> Matches:
    terms = np.array([term.id for term in scope.terms], np.int32)
    positions, columns, credits = _occurrences(pool, terms)
    rows = np.searchsorted(pool["term_count"].cumsum(), positions, side="right")
    cells, shape = rows * len(terms) + columns, (len(pool), len(terms))
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY / scope.mean_terms * pool["term_count"][rows])

    def saturated(amounts: NDArray[np.generic]) -> NDArray[np.float32]:
        """Computed for the occurrences alone, since most of the table is 0."""
        counts = np.bincount(cells, amounts)[cells]
        table = np.zeros(shape, np.float32)
        table.put(cells, counts * (SATURATION + 1) / (counts + damping))
        return table

    is_exact = credits == 1
    is_pair = (np.diff(positions) == 1) & (np.diff(columns) == 1) & (np.diff(rows) == 0) & is_exact[1:] & is_exact[:-1]
    paired = np.zeros(shape, bool)
    paired.flat[cells[1:][is_pair]] = paired.flat[cells[:-1][is_pair]] = True

    speakers = terms[(terms[:, None] == pool["speaker"]).any(axis=1)].tolist()
    emphasis = [FAINT if term.id in query.framing or term.id in speakers else 1 for term in scope.terms]
    return Matches(
        (scope.rarity * emphasis).astype(np.float32), speakers, saturated(is_exact), saturated(credits), paired
    )


def _occurrences(
    pool: Pool, terms: NDArray[np.int32]
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Where in `pool.terms` the terms and their relatives occur, which term each stands for, and with what credit."""
    relatives, stands_for, credits = related_terms(terms)
    wanted = np.concatenate([terms, relatives])
    columns = np.concatenate([np.arange(len(terms)), stands_for])
    credits = np.concatenate([np.ones(len(terms)), credits])
    # A word that is wanted twice is found at its first entry, where it earns most.
    order = np.lexsort((-credits, wanted))
    # Sifting by the low bits first leaves few terms to look up exactly.
    sieve = np.zeros(_SIEVE + 1, bool)
    sieve[wanted & _SIEVE] = True
    (positions,) = sieve.take(pool.terms & _SIEVE).nonzero()
    found = order.take(np.searchsorted(wanted[order], pool.terms[positions]), mode="clip")
    real = wanted[found] == pool.terms[positions]
    return positions[real], columns[found[real]], credits[found[real]]
