"""A text's terms and words as the bytes that are stored, worked out quickly enough for an import."""

import string
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from service.passages.analysis import analyse, content_terms

TERM_ID = np.dtype("<i4")
LONGEST_REMEMBERED = 100

_PUNCTUATION = string.punctuation.replace("_", "").encode()
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


class Packed(NamedTuple):
    terms: bytes  # each term's id, in order and without stop words
    words: bytes  # a byte of each word's id, in order and with stop words; a phrase's are a run of its passage's


def pack(text: str) -> Packed:
    """No word runs across ASCII punctuation, so each token between is analysed alone. Nearly all were seen before."""
    tokens = tokens_of(text.encode())
    is_ordinary = max(map(len, tokens), default=0) <= LONGEST_REMEMBERED
    parts = list(map(_pack_remembered if is_ordinary else _pack_any, tokens))
    return Packed(b"".join(map(itemgetter(0), parts)), b"".join(map(itemgetter(1), parts)))


def tokens_of(encoded: bytes) -> list[bytes]:
    return encoded.translate(_PUNCTUATION_TO_SPACES).split()


def _pack_token(token: bytes) -> tuple[bytes, bytes]:
    words = analyse(token.decode())
    terms = (term.id.to_bytes(TERM_ID.itemsize, "little", signed=True) for term in content_terms(words))
    return b"".join(terms), bytes(word[0].id & 0xFF for word in words)


_pack_remembered = lru_cache(maxsize=50_000)(_pack_token)


def _pack_any(token: bytes) -> tuple[bytes, bytes]:
    return _pack_remembered(token) if len(token) <= LONGEST_REMEMBERED else _pack_token(token)
