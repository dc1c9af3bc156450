"""One bit for each dimension of a vector: which side of its shelf's mean it lies on.

The share of these bits that differ from a query's gives the angle between the two, to within a few degrees.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.embedder import Vectors
from service.index.vectors import HalfVector
from service.search.haystack.space import VectorSpace
from service.search.haystack.table import PassageTable

# Where the query's vector is near 0 its sign is mostly noise. So only this share of its dimensions is compared: the
# largest, which are called telling.
TELLING_SHARE = 0.55
MOST_DIMENSIONS = 448  # with more, the count of telling dimensions would outgrow a byte
# Count a sign that agrees as 1 and one that differs as -1. Their mean is then about this many times the cosine.
AGREEMENT_PER_COSINE = 0.97

_SIGNS = "varbit_send(binary_quantize(subvector(embedding, 1, %(dimensions)s::int) - %(centre)s::halfvec))"


@dataclass(frozen=True)
class Probe:
    """A query's vector, less its haystack's mean, in the form that signs are compared with."""

    centred: Vectors
    length: float
    to_mean: float
    bits: NDArray[np.uint64]
    telling: NDArray[np.uint64]
    telling_count: int

    @classmethod
    def of(cls, space: VectorSpace, query: Vectors) -> Self:
        centred = query - space.mean
        head = centred[:MOST_DIMENSIONS]
        telling = np.zeros(len(head), bool)
        telling[np.argsort(-np.abs(head))[: math.ceil(TELLING_SHARE * len(head))]] = True
        bits, mask = _as_uint64(np.packbits([head > 0, telling], axis=1))[:, :, None]
        return cls(centred, float(np.linalg.norm(centred)), float(centred @ space.mean), bits, mask, int(telling.sum()))


@dataclass(frozen=True)
class Signs:
    centre: Vectors  # the shelf's mean when the signs were taken
    spread: float  # the usual distance of a vector from the centre
    bits: NDArray[np.uint64]  # a column for each passage
    embedded: NDArray[np.bool_]

    @classmethod
    def load(cls, db: Db, table: PassageTable, space: VectorSpace) -> Self:
        head = space.mean[:MOST_DIMENSIONS]
        size = math.ceil(len(head) / 8)
        layout = [("length", "V4"), ("bits", "u1", size)]
        rows, found = space.read(db, table, _SIGNS, layout, dimensions=len(head), centre=HalfVector.of(head))
        bits, embedded = np.zeros((len(table), size), np.uint8), np.zeros(len(table), bool)
        bits[rows], embedded[rows] = found["bits"], True
        spread = math.sqrt(max(1 - float(space.mean @ space.mean), 0))
        return cls(space.mean, spread, _as_uint64(bits).T.copy(), embedded)

    def estimate(self, probe: Probe, *, out: NDArray[np.float32]) -> None:
        """Write an estimate of each passage's `Nearness.centred` to `out`, or 0 if it has no vector."""
        differing = self.bits ^ probe.bits
        differing &= probe.telling
        disagreements = np.bitwise_count(differing).sum(axis=0, dtype=np.uint8)
        scale = self.spread * probe.length / AGREEMENT_PER_COSINE
        np.multiply(disagreements, np.float32(-2 * scale / probe.telling_count), out=out)
        # The signs were taken around the shelf's mean, and the query is centred on the haystack's. Add the gap.
        out += scale + float(self.centre @ probe.centred) - probe.to_mean
        out[~self.embedded] = 0


def _as_uint64(octets: NDArray[np.uint8]) -> NDArray[np.uint64]:
    padded = np.zeros((len(octets), math.ceil(octets.shape[1] / 8) * 8), np.uint8)
    padded[:, : octets.shape[1]] = octets
    return padded.view(np.uint64)
