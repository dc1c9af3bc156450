"""Cuts a record's text into pieces small enough to cite. The stored record stays whole."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from service.passages.voices import Voice

PIECE_CHARS = 1200
BREAKS = ("\n\n", "\n", ". ", "? ", "! ", "\u3002", "; ", ", ", " ")  # most natural first
# Each piece runs on past its cut, to the end of a word, so that a phrase across the cut lies whole in one piece.
LEAST_OVERLAP, MOST_OVERLAP = 64, 80

# Tool traffic is kept whole up to these lengths. A call holds the agent's own words, such as a plan, whereas a long
# result is mostly a file that was read or a log.
WHOLE_UP_TO = {Voice.TOOL_CALL: 32_000, Voice.TOOL_RESULT: 8000}
HEAD_PIECES, FAILURE_PIECES = 3, 4

# How test runners, compilers and logs report a failure. A bare "error" would match most source code.
_FAILURE = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|CRITICAL|Traceback|panicked)\b|\bERR!|[\u2715\u2717\u2718]"
    r"|(?:Error|Exception|\berror(?:\[\w{1,12}\]| [A-Z]{1,4}\d{1,6})?|\bfatal|\bpanic): |^not ok ",
    re.MULTILINE,
)
# Every match of that pattern holds one of these, which are many times quicker to look for.
_SIGNS_OF_FAILURE = (
    *("FA", "ERR", "CRITICAL", "Traceback", "panic", "fatal: ", "Exception: ", "not ok "),
    *("rror: ", "error[", "error ", "\u2715", "\u2717", "\u2718"),
)


class Piece(NamedTuple):
    text: str
    omitted_chars: int  # how much of the whole text lies outside it


def pieces_to_index(text: str, voice: Voice, heading: str = "") -> list[Piece]:
    """All of the text, or else its start, its end, and the first pieces between them that report a failure."""
    above = heading and f"{heading}\n"
    chars = PIECE_CHARS - len(above)
    if voice not in WHOLE_UP_TO or len(text) <= WHOLE_UP_TO[voice]:
        parts = list(cut(text, chars))
    else:
        rest = cut(text.rstrip()[: MOST_OVERLAP - chars], chars)
        head = list(islice(rest, HEAD_PIECES))
        failures = list(islice(filter(_reports_a_failure, rest), FAILURE_PIECES))
        parts = [*head, *failures, *cut(text.rstrip()[-chars:], chars)]
    if heading and not parts:
        return [Piece(heading, 0)]
    return [Piece(above + part, len(text) - len(part)) for part in parts]


def cut(text: str, chars: int = PIECE_CHARS) -> Iterator[str]:
    start = 0
    while start < len(text):
        next_start = _next_cut(text, start, chars)
        if text[start:next_start].strip():
            yield text[start : _end_of_overlap(text, next_start)].strip()
        start = next_start


def _reports_a_failure(piece: str) -> bool:
    return any(map(piece.__contains__, _SIGNS_OF_FAILURE)) and bool(_FAILURE.search(piece))


def _next_cut(text: str, start: int, chars: int) -> int:
    if len(text) <= start + chars:
        return len(text)
    limit = start + chars - MOST_OVERLAP
    for mark in BREAKS:
        if (found := text.rfind(mark, start + chars // 2, limit)) >= 0:
            return found + len(mark)
    return limit


def _end_of_overlap(text: str, cut_at: int) -> int:
    between_words = text.find(" ", cut_at + LEAST_OVERLAP, cut_at + MOST_OVERLAP)
    return between_words if between_words >= 0 else cut_at + MOST_OVERLAP
