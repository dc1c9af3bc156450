"""Rules out the passages that can't hold a phrase, without keeping their words in order.

Each passage has a small Bloom filter of its pairs of adjacent words. If it lacks one of the phrase's pairs, it lacks
the phrase.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.catalog.parameters import array, unseen
from service.search.haystack.table import PassageTable

# Each pair sets two of a passage's 512 bits. A passage of 100 words then seems to hold one in ten pairs that it lacks.
HASH_BITS = 9
_MIXERS = np.array([0x9E3779B1, 0x85EBCA77], np.uint32)

_WORDS = f"""
SELECT string_agg(int4send(coalesce(length(words), 0)), '' ORDER BY position) AS lengths,
       string_agg(words, '' ORDER BY position) AS words
FROM unnest({unseen("ids", "int8[]")}) WITH ORDINALITY wanted (id, position)
LEFT JOIN LATERAL (SELECT words FROM passages WHERE id = wanted.id LIMIT 1) passage ON true
"""


@dataclass(frozen=True)
class Pairs:
    bits: NDArray[np.uint8]  # a row for each hash value, with a bit for each passage

    @classmethod
    def load(cls, db: Db, table: PassageTable) -> Self:
        packed = db.one(_WORDS, ids=array(table["id"].tolist()))
        rows = np.arange(len(table), dtype=np.int32).repeat(np.frombuffer(packed["lengths"], ">i4"))
        held = np.zeros((1 << HASH_BITS, len(table)), bool)
        held[_hash_pairs(packed["words"] or b""), rows[1:]] = True
        return cls(np.packbits(held, axis=1))

    def may_hold(self, words: bytes, size: int) -> NDArray[np.bool_]:
        return np.unpackbits(np.bitwise_and.reduce(self.bits[_hash_pairs(words).ravel()]), count=size).view(bool)


def _hash_pairs(packed_words: bytes) -> NDArray[np.uint32]:
    words = np.frombuffer(packed_words, np.uint8).astype(np.uint32)
    mixed = words[:-1] * _MIXERS[0] + words[1:] * _MIXERS[1]
    return np.array([mixed >> (32 - HASH_BITS), mixed << HASH_BITS >> (32 - HASH_BITS)])
