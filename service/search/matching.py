"""How the words of each passage in a pool match the query's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.search.bm25 import saturated
from service.search.pool import Pool
from service.search.scope import Scope
from service.search.thesaurus import related_terms

_SIEVE = 0xFFFF


@dataclass(frozen=True)
class Matches:
    """Each table has a row for each passage, and a column for each of the scope's terms."""

    exact: NDArray[np.float32]  # BM25's saturated counts
    loose: NDArray[np.float32]  # the same, with part credit for related words


def match_words(pool: Pool, scope: Scope) -> Matches:
    positions, columns, credits = _occurrences(pool, scope)
    rows = np.searchsorted(pool["term_count"].cumsum(), positions, side="right")
    cells, shape = rows * len(scope.terms) + columns, (len(pool), len(scope.terms))
    lengths = pool["term_count"][rows] / scope.mean_terms

    def tabulate(amounts: NDArray[np.generic]) -> NDArray[np.float32]:
        """Computed for the occurrences alone, since most of the table is 0."""
        table = np.zeros(shape, np.float32)
        table.put(cells, saturated(np.bincount(cells, amounts)[cells], lengths))
        return table

    return Matches(tabulate(credits == 1), tabulate(credits))


def wanted_terms(scope: Scope) -> tuple[NDArray[np.int32], NDArray[np.intp], NDArray[np.float64]]:
    """The scope's terms and their relatives, sorted; which term each stands for; and with what credit."""
    terms = np.array([term.id for term in scope.terms], np.int32)
    relatives, stands_for, credits = related_terms(terms)
    wanted = np.concatenate([terms, relatives])
    columns = np.concatenate([np.arange(len(terms)), stands_for])
    credits = np.concatenate([np.ones(len(terms)), credits])
    # A word that is wanted twice is found at its first entry, where it earns most.
    order = np.lexsort((-credits, wanted))
    return wanted[order], columns[order], credits[order]


def _occurrences(pool: Pool, scope: Scope) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Where in `pool.terms` the wanted terms occur, which term each stands for, and with what credit."""
    wanted, columns, credits = wanted_terms(scope)
    # Sifting by the low bits first leaves few terms to look up exactly.
    sieve = np.zeros(_SIEVE + 1, bool)
    sieve[wanted & _SIEVE] = True
    (positions,) = sieve.take(pool.terms & _SIEVE).nonzero()
    found = np.minimum(wanted.searchsorted(pool.terms[positions]), len(wanted) - 1)
    real = wanted[found] == pool.terms[positions]
    return positions[real], columns[found[real]], credits[found[real]]
