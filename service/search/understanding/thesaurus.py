"""English words that are near in meaning, so that "pet" gives some credit to "dog".

The table is made by `python -m benchmarks.make_thesaurus`, and is the same for every corpus and embedding model.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TABLE = Path(__file__).with_name("thesaurus.npz")
FULL_CREDIT = 255


@cache
def _table() -> tuple[NDArray[np.int32], NDArray[np.uint16], NDArray[np.uint8]]:
    with np.load(TABLE) as arrays:
        return arrays["terms"], arrays["related"], arrays["credit"]


def knows_any(terms: list[int]) -> bool:
    known, wanted = _table()[0], np.array(terms, np.int32)
    return bool((known.take(known.searchsorted(wanted), mode="clip") == wanted).any())


def related_terms(terms: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.intp], NDArray[np.float64]]:
    """Three columns: a related term, the index of the given term that it stands in for, and its credit below 1."""
    known, related, credit = _table()
    rows = np.searchsorted(known, terms).clip(max=len(known) - 1)
    credits = credit[rows] * (known[rows] == terms)[:, None]
    given, nth = np.nonzero(credits)
    return known[related[rows[given], nth]], given, credits[given, nth] / FULL_CREDIT
