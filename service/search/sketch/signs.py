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
from service.search.nearness import Space, read_from_vectors
from service.search.pool import Pool

MOST_DIMENSIONS = 448  # more would only sharpen a guess, and the count of telling ones would outgrow a byte
TELLING_SHARE = 0.55  # of the query's dimensions, the largest; where it is near 0, its sign is mostly noise
# How the mean agreement of signs, in those dimensions, grows with the cosine.
AGREEMENT_PER_COSINE = 0.97

_SIGNS = "varbit_send(binary_quantize(subvector(embedding, 1, %(dimensions)s::int) - %(centre)s::halfvec))"


@dataclass(frozen=True)
class Probe:
    """A query's vector, less its scope's mean, in the form that signs are compared with."""

    centred: Vectors
    length: float
    to_mean: float
    bits: NDArray[np.uint64]
    telling: NDArray[np.uint64]
    telling_count: int

    @classmethod
    def of(cls, space: Space, query: Vectors) -> Self:
        centred = query - space.mean
        head = centred[:MOST_DIMENSIONS]
        telling = np.zeros(len(head), bool)
        telling[np.argsort(-np.abs(head))[: math.ceil(TELLING_SHARE * len(head))]] = True
        bits, mask = _as_words(np.packbits([head > 0, telling], axis=1))[:, :, None]
        return cls(centred, float(np.linalg.norm(centred)), float(centred @ space.mean), bits, mask, int(telling.sum()))


@dataclass(frozen=True)
class Signs:
    centre: Vectors
    spread: float  # the usual distance from it
    words: NDArray[np.uint64]  # a column for each passage
    embedded: NDArray[np.bool_]

    @classmethod
    def load(cls, db: Db, pool: Pool, space: Space) -> Self:
        head = space.mean[:MOST_DIMENSIONS]
        size = math.ceil(len(head) / 8)
        rows, found = read_from_vectors(
            db,
            pool,
            space,
            _SIGNS,
            [("length", "V4"), ("bits", "u1", size)],
            dimensions=len(head),
            centre=HalfVector.of(head),
        )
        bits, embedded = np.zeros((len(pool), size), np.uint8), np.zeros(len(pool), bool)
        bits[rows], embedded[rows] = found["bits"], True
        return cls(
            space.mean, math.sqrt(max(1 - float(space.mean @ space.mean), 0)), _as_words(bits).T.copy(), embedded
        )

    def estimate(self, probe: Probe, *, out: NDArray[np.float32]) -> None:
        """Each passage's `Nearness.centred`, or 0 if it has no vector."""
        differing = self.words ^ probe.bits
        differing &= probe.telling
        disagreements = np.bitwise_count(differing).sum(axis=0, dtype=np.uint8)
        scale = self.spread * probe.length / AGREEMENT_PER_COSINE
        np.multiply(disagreements, np.float32(-2 * scale / probe.telling_count), out=out)
        out += scale + float(self.centre @ probe.centred) - probe.to_mean
        out[~self.embedded] = 0


def _as_words(octets: NDArray[np.uint8]) -> NDArray[np.uint64]:
    padded = np.zeros((len(octets), math.ceil(octets.shape[1] / 8) * 8), np.uint8)
    padded[:, : octets.shape[1]] = octets
    return padded.view(np.uint64)
