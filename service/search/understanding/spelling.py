"""Finds the stored words that a query's word may stand for: it may be mistyped, cut short, or in another form.

The rules are strict, since a question about something that was never stored must still find nothing.
"""

import re
from itertools import takewhile

import numpy as np
import Stemmer

from service.passages.analysis import Term, is_spelt, term_of
from service.search.haystack.haystack import Haystack
from service.search.haystack.sketch.vocabulary import BOUNDARY
from service.search.understanding.thesaurus import knows_any

MOST_WORDS = 4  # of one query; with more strange words than this, it is a pasted log
MOST_STAND_INS = 6  # for one word

# Short words look like too many others. These are the fewest letters with which each rule applies.
SHORTEST_STEM, SHORTEST_PREFIX, SHORTEST_TYPO, SHORTEST_PART = 4, 5, 5, 6
SHORTEST_TYPO_OF_A_START = 8
LONGEST_ENDING = 5

_HASH = re.compile(r"(?=.*\d)[0-9a-f]{7,}")  # git shortens one to no fewer than seven digits
_SHORTEST_HASH = 7

# A word or two is too little to tell a language by. So two words count as forms of one if any language says so.
_LATIN = (
    "czech danish dutch finnish french german hungarian italian norwegian polish portuguese spanish swedish turkish"
)
_OTHER_SCRIPTS = "arabic armenian greek hindi nepali persian russian serbian tamil yiddish"
_LATIN_STEMMERS, _OTHER_STEMMERS = (
    [Stemmer.Stemmer(language, 0) for language in languages.split() if language in Stemmer.algorithms()]
    for languages in (_LATIN, _OTHER_SCRIPTS)
)


def find_stand_ins(terms: list[Term], is_stored: list[bool], haystack: Haystack) -> dict[Term, list[Term]]:
    """For each of the terms that has any, the stored words that are to count as that term."""
    is_english = [knows_any([term.id]) for term in terms]
    found: dict[Term, set[str]] = {}
    for term, stored, english in zip(terms, is_stored, is_english, strict=True):
        word = term.word
        if len(found) == MOST_WORDS or not is_spelt(word):
            continue
        if english:
            # An English word means what it says. Only as a last resort is it taken for another language's, like the
            # French "journal" of "journaux".
            if not any(is_stored):
                found[term] = {form for form in _other_forms(word, haystack) if not knows_any([term_of(form).id])}
        elif not stored:
            found[term] = _other_forms(word, haystack) | _longer_or_shorter(word, haystack) or _typos(word, haystack)
        elif not word.isascii() or not any(is_english):
            found[term] = _other_forms(word, haystack) | _compounds(word, haystack)
    stand_ins = {term: _closest_stored(term, words, terms, haystack) for term, words in found.items() if words}
    return {term: others for term, others in stand_ins.items() if others}


def _other_forms(word: str, haystack: Haystack) -> set[str]:
    """`Rechnungen` for `Rechnung`: the words with the same stem, in a language other than English."""
    if any(map(str.isdigit, word)):
        return set()
    stems = {stemmer: stemmer.stemWord(word) for stemmer in (_LATIN_STEMMERS if word.isascii() else _OTHER_STEMMERS)}
    if not (stems := {stemmer: stem for stemmer, stem in stems.items() if len(stem) >= SHORTEST_STEM}):
        return set()
    # An ending may change the stem's last letter. Outside the Latin script a word may also have a prefix.
    shortest = min(stems.values(), key=len)
    root = shortest[: max(len(shortest) - 1, SHORTEST_STEM)]
    alike = haystack.words_containing(BOUNDARY + root if word.isascii() else root)
    alike = {other for other in alike if abs(len(other) - len(word)) <= LONGEST_ENDING}
    return {other for stemmer, stem in stems.items() for other in alike if stemmer.stemWord(other) == stem}


def _compounds(word: str, haystack: Haystack) -> set[str]:
    """`Datenbankverbindung` for `Verbindung`."""
    if len(word) < SHORTEST_PART:
        return set()
    return set(filter(str.isalpha, haystack.words_containing(word + BOUNDARY)))


def _longer_or_shorter(word: str, haystack: Haystack) -> set[str]:
    """`Kubernetes` for `kuber`, `ECONNREFUSED` for `CONNREFUSED`, and a commit's hash at any length."""
    if _HASH.fullmatch(word):
        alike = haystack.words_containing(BOUNDARY + word[:_SHORTEST_HASH])
        return {other for other in alike if other.startswith(word) or word.startswith(other)}
    if word[-1].isdigit():  # `job12` is not short for `job123`
        return set()
    if len(word) >= SHORTEST_PART:
        return haystack.words_containing(word)
    return haystack.words_containing(BOUNDARY + word) if len(word) >= SHORTEST_PREFIX else set()


def _typos(word: str, haystack: Haystack) -> set[str]:
    """`Kubernetes` for `kuberentes`. A word with a digit is an id, and one that differs is another id."""
    if len(word) < SHORTEST_TYPO or any(map(str.isdigit, word)):
        return set()
    half = (len(word) - 1) // 2  # one slip leaves this much of one end or the other as it was
    alike = haystack.words_containing(BOUNDARY + word[:half]) | haystack.words_containing(word[-half:] + BOUNDARY)
    if typos := {other for other in alike if abs(len(other) - len(word)) <= 1 and is_one_slip_apart(word, other)}:
        return typos
    # A long word may be both cut short and mistyped, as `postgress` is for `PostgreSQL`.
    longer = (other for other in alike if len(word) >= SHORTEST_TYPO_OF_A_START and 0 < len(other) - len(word) <= 3)
    return {other for other in longer if is_one_slip_apart(word, other[: len(word)])}


def is_one_slip_apart(first: str, second: str) -> bool:
    """Whether a letter was added, dropped or changed, or two neighbours were swapped."""
    same = sum(takewhile(bool, map(str.__eq__, first, second)))  # how many letters they begin with in common
    one, other = first[same:], second[same:]
    is_swap = one[:2] == other[1::-1] and one[2:] == other[2:]
    return one != other and (one[1:] == other or one == other[1:] or one[1:] == other[1:] or is_swap)


def _closest_stored(term: Term, words: set[str], asked: list[Term], haystack: Haystack) -> list[Term]:
    """A vocabulary may still list a word whose passages have gone, so each is checked against the live counts."""
    closest_first = sorted(words, key=lambda word: (abs(len(word) - len(term.word)), word))
    by_id: dict[int, Term] = {}
    for other in map(term_of, closest_first):
        by_id.setdefault(other.id, other)
    for each in asked:
        by_id.pop(each.id, None)
    counts = haystack.frequencies(np.array(list(by_id), np.int32))
    return [other for other, count in zip(by_id.values(), counts, strict=True) if count][:MOST_STAND_INS]
