"""A segment's inverted index: for each term, the run of rows that hold it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.search.haystack.bm25 import saturated
from service.search.haystack.table import PassageTable

ROW_BITS = 16
FULL_GAIN = 100  # gains are kept in hundredths, so that each fits in a byte


@dataclass(frozen=True)
class Postings:
    terms: NDArray[np.int32]  # sorted
    bounds: NDArray[np.int32]  # where each term's run of `rows` starts, and where the last ends
    living: NDArray[np.int32]  # like `bounds`, but counting only rows that are alive; it gives the frequencies
    rows: NDArray[np.uint16]
    gains: NDArray[np.uint8]  # for each entry of `rows`, what BM25 gives for the term's occurrences there

    @classmethod
    def of(cls, table: PassageTable) -> Self:
        lengths = table["term_count"]
        # With the term in the high bits and the row in the low ones, one sort groups and counts the occurrences.
        pairs = table.terms.astype(np.int64) << ROW_BITS | np.arange(len(table)).repeat(lengths)
        pairs, counts = np.unique(pairs, return_counts=True)
        rows = pairs.astype(np.uint16)
        terms, holders = np.unique((pairs >> ROW_BITS).astype(np.int32), return_counts=True)
        bounds = _running_total(holders)
        gains = saturated(counts, lengths[rows] / max(lengths.mean(), 1)) * FULL_GAIN
        return cls(terms, bounds, bounds, rows, np.ceil(gains).astype(np.uint8))

    def keeping(self, alive: NDArray[np.bool_]) -> Self:
        return replace(self, living=_running_total(alive.take(self.rows))[self.bounds])

    def frequencies(self, terms: NDArray[np.int32]) -> NDArray[np.int32]:
        return self.living[self.terms.searchsorted(terms, "right")] - self.living[self.terms.searchsorted(terms)]

    def runs(self, terms: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Where each term's run starts and ends. It is empty for a term that no row holds."""
        return self.bounds[self.terms.searchsorted(terms)], self.bounds[self.terms.searchsorted(terms, "right")]

    def weigh(self, terms: NDArray[np.int32], weights: NDArray[np.floating], size: int) -> NDArray[np.number]:
        """Each row's BM25, times `FULL_GAIN`."""
        starts, ends = self.runs(terms)
        runs = [slice(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True) if start < end]
        if not runs:
            return np.zeros(size)
        rows = np.concatenate([self.rows[run] for run in runs])
        gains = np.concatenate([self.gains[run] for run in runs])
        return np.bincount(rows, weights.repeat(ends - starts) * gains, size)

    def hold_all(self, terms: NDArray[np.int32], size: int) -> NDArray[np.bool_]:
        held = np.zeros(size, np.int16)
        for start, end in zip(*self.runs(terms), strict=True):
            held[self.rows[start:end]] += 1
        return np.asarray(held == len(terms))


def _running_total(counts: NDArray[np.generic]) -> NDArray[np.int32]:
    return np.append(np.int32(0), counts.cumsum(dtype=np.int32))
