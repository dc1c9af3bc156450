"""Cuts a record's text into pieces small enough to cite. The stored record stays whole."""

import re
from collections.abc import Iterator
from itertools import islice

from service.passages.voices import Voice

PIECE_CHARS = 1000
SHORTEST_CUT = PIECE_CHARS // 2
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


def pieces_to_index(text: str, voice: Voice) -> list[str]:
    """All of the text, or else its start, its end, and the first pieces between them that report a failure."""
    if voice not in WHOLE_UP_TO or len(text) <= WHOLE_UP_TO[voice]:
        return list(cut(text))
    text = text.rstrip()
    pieces = cut(text[: MOST_OVERLAP - PIECE_CHARS])
    head = list(islice(pieces, HEAD_PIECES))
    failures = list(islice(filter(_FAILURE.search, pieces), FAILURE_PIECES))
    return [*head, *failures, *cut(text[-PIECE_CHARS:])]


def cut(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        next_start = _next_cut(text, start)
        if text[start:next_start].strip():
            yield text[start : _end_of_overlap(text, next_start)].strip()
        start = next_start


def _next_cut(text: str, start: int) -> int:
    if len(text) <= start + PIECE_CHARS:
        return len(text)
    limit = start + PIECE_CHARS - MOST_OVERLAP
    for mark in BREAKS:
        if (found := text.rfind(mark, start + SHORTEST_CUT, limit)) >= 0:
            return found + len(mark)
    return limit


def _end_of_overlap(text: str, cut_at: int) -> int:
    between_words = text.find(" ", cut_at + LEAST_OVERLAP, cut_at + MOST_OVERLAP)
    return between_words if between_words >= 0 else cut_at + MOST_OVERLAP
