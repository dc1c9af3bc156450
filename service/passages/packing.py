"""A text's terms and words as the bytes that are stored, worked out quickly enough for an import."""

import string
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from service.passages.analysis import analyse, content_terms

TERM_ID = np.dtype("<i4")
MOST_REMEMBERED, LONGEST_REMEMBERED = 60_000, 100

_PUNCTUATION = string.punctuation.replace("_", "").encode()
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


class Packed(NamedTuple):
    terms: bytes  # each term's id, in order and without stop words
    words: bytes  # a byte of each word's id, in order and with stop words; a phrase's are a run of its passage's


def pack(text: str) -> Packed:
    """No word runs across ASCII punctuation, so each token between is analysed alone. Nearly all were seen before."""
    parts = list(map(_packed_tokens.__getitem__, tokens_of(text.encode())))
    return Packed(b"".join(map(itemgetter(0), parts)), b"".join(map(itemgetter(1), parts)))


def tokens_of(encoded: bytes) -> list[bytes]:
    return encoded.translate(_PUNCTUATION_TO_SPACES).split()


class _PackedTokens(dict[bytes, tuple[bytes, bytes]]):
    """A cache. With millions of lookups in an import, a plain dictionary's speed counts."""

    def __missing__(self, token: bytes) -> tuple[bytes, bytes]:
        words = analyse(token.decode())
        terms = [term.id.to_bytes(TERM_ID.itemsize, "little", signed=True) for term in content_terms(words)]
        packed = b"".join(terms), bytes([word[0].id & 0xFF for word in words])
        if len(self) >= MOST_REMEMBERED:
            self.clear()
        if len(token) <= LONGEST_REMEMBERED:
            self[token] = packed
        return packed


_packed_tokens = _PackedTokens()
