"""Turns text into terms. Postgres's own parser can't split paths, identifiers or unspaced scripts."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from service.foundation.normal_forms import normalise

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul don't mark off words with spaces. So each character is a term, and so
# is each pair of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# `\w` leaves out the vowel signs of Indic scripts.
_TOKEN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PART_BREAK = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
LONGEST_SPLIT_WORD = 64  # anything longer is encoded data

STOP_WORDS = frozenset(
    """a about again all also am an and any are as at be because been being both but by can could d did didn do does
    doesn doing don each for from had has have having he her here hers him his how i if in into is isn it its just ll m
    me might more most my no nor not of on or our ours re s shall she should so some such t than that the their theirs
    them then there these they this those to too us ve very was wasn we were what when where which while who whom whose
    why will with would you your yours""".split()  # noqa: SIM905
)

# The stemmer only strips endings, so it needs this list to know that "we chose" answers "what did we choose".
_IRREGULAR = """become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch
caught, child children, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven, eat ate
eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten,
freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard, hide
hid hidden, hold held, keep kept, know knew known, lead led, learn learnt, lose lost, make made, man men, mean meant,
meet met, override overrode overridden, pay paid, rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden, run
ran, say said, see saw seen, sell sold, send sent, shoot shot, show shown, sing sang sung, sleep slept, speak spoke
spoken, spend spent, stand stood, steal stole stolen, stick stuck, swim swam, take took taken, teach taught, tell
told, think thought, throw threw thrown, understand understood, wake woke, wear wore worn, win won, woman women, write
wrote written"""
_BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}

_stem = Stemmer.Stemmer("english", 0).stemWord


class Term(NamedTuple):
    id: int  # a signed 32-bit hash of the stem
    word: str
    is_stop: bool


# One word's terms: first the whole word, which is what a phrase must match, and then its parts. `parseRetry` has three.
Word = tuple[Term, ...]


def analyse(text: str) -> list[Word]:
    words: list[Word] = []
    for unspaced, spaced in _TOKEN.findall(_without_accents(text)):
        if spaced:
            words.append(_split_word(spaced) if len(spaced) <= LONGEST_SPLIT_WORD else (term_of(spaced),))
        else:
            words += (_characters(unspaced[start : start + 2]) for start in range(len(unspaced)))
    return words


def content_terms(words: list[Word]) -> list[Term]:
    return [term for word in words for term in word if not term.is_stop]


def term_ids(text: str) -> list[int]:
    return [term.id for term in content_terms(analyse(text))]


def spellings(text: str) -> set[str]:
    """The text's distinct words and their parts, as `Term.word` has them, without the cost of making terms."""
    words = {spaced for _, spaced in _TOKEN.findall(_without_accents(text)) if len(spaced) <= LONGEST_SPLIT_WORD}
    parts = _PART_BREAK.sub(" ", " ".join(words)).split()
    return {word.casefold() for word in words.union(parts) if is_spelt(word)}


def is_spelt(word: str) -> bool:
    """Whether it has enough letters to be misspelt or inflected. A short number and a pair of characters don't."""
    return len(word) >= 7 if word.isdigit() else len(word) >= 4


def fold(text: str) -> str:
    """The form in which a phrase is compared: case, accents and the width of white space don't count."""
    return " ".join(_without_accents(text).casefold().replace("\u2019", "'").split())


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return normalise("NFC", _ACCENTS.sub("", normalise("NFKD", text)))


@lru_cache(maxsize=20_000)
def _split_word(word: str) -> Word:
    parts = [part for part in _PART_BREAK.split(word) if part and part != word]
    return tuple(map(term_of, [word, *parts]))


@lru_cache(maxsize=20_000)
def _characters(pair: str) -> Word:
    return tuple(map(term_of, dict.fromkeys([pair[0], pair])))


def term_of(word: str) -> Term:
    word = word.casefold()
    is_stop = word in STOP_WORDS
    stem = word if is_stop or len(word) > LONGEST_SPLIT_WORD else _stem(_BASE_FORMS.get(word, word))
    return Term(zlib.crc32(stem.encode()) - 2**31, word, is_stop)
