"""Decides whether two memories say the same thing, or contradict each other.

A wrong merge loses a fact and a missed one costs only a row, so this overlooks very little. Search's analyser would
not do: it drops "not", and takes "used" for "uses".
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from service.foundation.normal_forms import normalise

_ARTICLES = {"a", "an", "the"}
# Before these, "a" is a name ("copy a to b") or changes the sense ("a few tests fail").
_AFTER_NO_ARTICLE = {"to", "from", "into", "and", "or", "is", "in", "on", "with", "before", "after", "few", "little"}
_ENDS_LIKE_A_VERB = re.compile(r"[^sui]s\Z")  # "server a runs nginx"
_NEGATIONS = {"not", "no", "never"}
# Each is the negation of another word.
_OPPOSITES = {
    "disable": "enable",
    "disabled": "enabled",
    "false": "true",
    "off": "on",
    "without": "with",
    "forbidden": "allowed",
    "optional": "required",
    "unsupported": "supported",
    "unsafe": "safe",
}
# What comes and goes when a sentence is negated.
_AUXILIARIES = {"do", "does", "did", "is", "are", "always", "longer"}
_NUMBER_WORDS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "once", "twice"}
_ABBREVIATIONS = {"vs.", "cf.", "eg.", "ie.", "etc.", "incl.", "excl.", "no.", "approx."}
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not"}

# Inside quotes, and at the start of a line, white space may be part of the fact.
_TOKEN = re.compile(r"""`[^`]+`(?!\S)|"[^"]+"(?!\S)|\n[ \t]+|\S+""")
_FULL_STOP = re.compile(r"""(?<=[\w`"')])[.!;\u3002]\Z""")
_SENTENCE_END = re.compile(r"[^.]+[.!?]")
_PLAIN_WORD = re.compile(r"([^\W\d_]+(?:'[a-z]+)?)([,:]?)")
# Not the digits of a name, such as sha256 or node-3.
_NUMBER = re.compile(r"(?<![a-z_\d])(?<![a-z]-)-?v?\d+(?:[.,]\d+)*")

_stem = lru_cache(maxsize=20_000)(Stemmer.Stemmer("english").stemWord)


class Keys(NamedTuple):
    statement_key: int  # equal for the same statement
    shape_key: int  # equal if they are the same apart from numbers and negation
    stance_key: int  # of the numbers and the negation; of one shape, different stances conflict


def keys_of(content: str) -> Keys:
    words = _without_articles(list(_words(content)))
    shape, numbers, negations = _taken_apart(words)
    return Keys(_key(words), _key(shape), _key([*numbers, str(negations)]))


def numbers_in(content: str) -> tuple[str, ...]:
    return tuple(_taken_apart(_words(content))[1])


def _taken_apart(words: Iterable[str]) -> tuple[list[str], list[str], int]:
    """The words without their numbers and negations, the numbers, and how many negations there are."""
    shape, numbers, negations = [], [], 0
    for word in (word.lower().rstrip(",:") for word in words):
        if word in _NEGATIONS:
            negations += 1
        elif word in _OPPOSITES:
            shape.append(_stem(_OPPOSITES[word]))
            negations += -1 if negations else 1  # "never without" means "always with"
        elif word in _NUMBER_WORDS:
            shape.append("#")
            numbers.append(word)
        elif word.isascii() and word.isalpha():
            shape += [] if word in _AUXILIARIES else [_stem(word)]
        else:
            shape.append(_NUMBER.sub("#", word))
            numbers += _NUMBER.findall(word)
    return shape, numbers, negations


def _words(content: str) -> Iterator[str]:
    """Each word as it was written, apart from contractions, punctuation and a capital that only opens a sentence."""
    text = _FULL_STOP.sub("", normalise("NFC", content).replace("\u2019", "'").strip())
    opens_sentence = True
    for token in _TOKEN.findall(text):
        plain = _PLAIN_WORD.fullmatch(token)
        if plain and opens_sentence and token[1:] == token[1:].lower():
            token = token.lower()
        if not plain or plain[1].lower() in _NEGATIONS:
            yield token  # "no, retry" is not "no retry"
        else:
            word = token.rstrip(",:")
            yield from (_CONTRACTIONS.get(word) or word.replace("n't", " not")).split()
        opens_sentence = bool(_SENTENCE_END.fullmatch(token)) and token.lower() not in _ABBREVIATIONS


def _without_articles(words: list[str]) -> list[str]:
    return [
        word
        for word, following in zip(words, [*words[1:], ""], strict=False)
        if word not in _ARTICLES
        or not following[:1].isalnum()
        or following in _AFTER_NO_ARTICLE
        or (word == "a" and _ENDS_LIKE_A_VERB.search(following))
    ]


def _key(words: Iterable[str]) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(words).encode()).digest()[:8], signed=True)
