"""Shows a passage in a terminal: the stretch with the most of a query's words, highlighted."""

from bisect import bisect_left, bisect_right

from backstory.cli.daily.terminal import is_terminal, quoted, style
from backstory.client.answers import Explanation
from backstory.presenting.excerpts import matches
from backstory.presenting.wording import ELLIPSIS

EXCERPT_CHARS = 400
EXCERPT_LINES = 6
LEAD_CHARS = 60


def passage(text: str, explanation: Explanation, *, full: bool) -> str:
    """A pipe gets all of it. A terminal gets the stretch with the most matches, highlighted."""
    if not is_terminal():
        return quoted(text)
    terms = explanation["lexical"]["matched"] if explanation["lexical"] else []
    shown = quoted(text if full else excerpt(text, terms))
    for start, end in reversed(list(matches(shown, terms))):
        shown = shown[:start] + style(shown[start:end], fg="yellow", bold=True) + shown[end:]
    return shown


def excerpt(text: str, terms: list[str]) -> str:
    text = "\n".join(line for line in text.splitlines() if line.strip())

    def end_from(start: int) -> int:
        return start + len("\n".join(text[start : start + EXCERPT_CHARS].split("\n")[:EXCERPT_LINES]))

    def before(position: int) -> int:
        line = text.rfind("\n", 0, position) + 1
        if position - line <= LEAD_CHARS:
            return line
        return text.find(" ", position - LEAD_CHARS, position) + 1 or position - LEAD_CHARS

    spans = list(matches(text, terms))
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    start = max([0, *map(before, starts)], key=lambda at: bisect_right(ends, end_from(at)) - bisect_left(starts, at))
    end = end_from(start)
    return (ELLIPSIS if start else "") + text[start:end] + (ELLIPSIS if end < len(text) else "")
