"""How well each candidate's words match the keywords."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.search.haystack.bm25 import saturated
from service.search.haystack.table import PassageTable
from service.search.understanding.keywords import Keywords

_LOW_BITS = 0xFFFF


@dataclass(frozen=True)
class Matches:
    """Each has a row for each passage, and a column for each keyword."""

    exact: NDArray[np.float32]  # what BM25 gives for the keyword's occurrences, before its weight
    loose: NDArray[np.float32]  # the same, with part credit for related words


def match_words(table: PassageTable, keywords: Keywords, mean_terms: float) -> Matches:
    positions, entries = _occurrences(table.terms, keywords.sought.terms)
    rows = np.searchsorted(table.term_ends, positions, side="right")
    columns, credits = keywords.sought.keyword[entries], keywords.sought.credit[entries]
    cells, lengths = rows * len(keywords.terms) + columns, table["term_count"][rows] / mean_terms

    def tabulate(amounts: NDArray[np.generic]) -> NDArray[np.float32]:
        """Most cells are 0, so only those with an occurrence are worked out."""
        grid = np.zeros((len(table), len(keywords.terms)), np.float32)
        grid.put(cells, saturated(np.bincount(cells, amounts)[cells], lengths))
        return grid

    return Matches(tabulate(credits == 1), tabulate(credits))


def _occurrences(terms: NDArray[np.int32], sought: NDArray[np.int32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The positions in `terms` of those that are sought, and the index in `sought` of each."""
    # A sieve on the low bits throws out nearly all terms at once, and leaves few to look up exactly.
    sieve = np.zeros(_LOW_BITS + 1, bool)
    sieve[sought & _LOW_BITS] = True
    (positions,) = sieve.take(terms & _LOW_BITS).nonzero()
    entries = np.minimum(sought.searchsorted(terms[positions]), len(sought) - 1)
    is_sought = sought[entries] == terms[positions]
    return positions[is_sought], entries[is_sought]
