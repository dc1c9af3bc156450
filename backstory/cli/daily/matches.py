"""Finds the words of a query in a passage, to highlight them and to choose the part worth showing."""

import re
from bisect import bisect_left
from collections.abc import Iterator

import Stemmer

from backstory.cli.daily.terminal import is_terminal, quoted, style
from backstory.client.answers import Explanation
from backstory.presenting.wording import ELLIPSIS

EXCERPT_CHARS = 400
EXCERPT_LINES = 6
LEAD_CHARS = 60

# A word, or one part of an identifier such as parseHTTPDate.
_WORD = r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])"
# From Thai onwards, scripts may run words together, so their terms are looked for as they stand.
_FIRST_UNSPACED = "\u0e00"

_stem = Stemmer.Stemmer("english").stemWord


def passage(text: str, explanation: Explanation, *, full: bool) -> str:
    """A pipe gets all of it. A terminal gets the stretch with the most matches, highlighted."""
    if not is_terminal():
        return quoted(text)
    terms = explanation["lexical"]["matched"] if explanation["lexical"] else []
    shown = quoted(text if full else excerpt(text, terms))
    for start, end in reversed(list(matches(shown, terms))):
        shown = shown[:start] + style(shown[start:end], fg="yellow", bold=True) + shown[end:]
    return shown


def matches(text: str, terms: list[str]) -> Iterator[tuple[int, int]]:
    stems = {_stem(term) for term in terms}
    unspaced = sorted((term for term in terms if term >= _FIRST_UNSPACED), key=len, reverse=True)
    for word in re.finditer(_WORD, text):
        if _stem(word[0].casefold()) in stems:
            yield word.span()
        elif unspaced:
            pattern = re.compile("|".join(map(re.escape, unspaced)))
            yield from (found.span() for found in pattern.finditer(text, *word.span()))


def excerpt(text: str, terms: list[str]) -> str:
    text = "\n".join(line for line in text.splitlines() if line.strip())

    def end_from(start: int) -> int:
        return start + len("\n".join(text[start : start + EXCERPT_CHARS].split("\n")[:EXCERPT_LINES]))

    def before(position: int) -> int:
        line = text.rfind("\n", 0, position) + 1
        if position - line <= LEAD_CHARS:
            return line
        return text.find(" ", position - LEAD_CHARS, position) + 1 or position - LEAD_CHARS

    places = [start for start, _ in matches(text, terms)]
    start = max([0, *map(before, places)], key=lambda at: bisect_left(places, end_from(at)) - bisect_left(places, at))
    end = end_from(start)
    return (ELLIPSIS if start else "") + text[start:end] + (ELLIPSIS if end < len(text) else "")
