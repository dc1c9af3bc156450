"""Cuts a record's text into pieces small enough to cite."""

from collections.abc import Iterator

PIECE_CHARS = 1000
SHORTEST_CUT = PIECE_CHARS // 2
BREAKS = ("\n\n", "\n", ". ", "? ", "! ", "\u3002", "; ", ", ", " ")  # most natural first
TOOL_HEAD_PIECES, TOOL_TAIL_PIECES = 3, 1


def cut(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = _piece_end(text, start)
        if piece := text[start:end].strip():
            yield piece
        start = end


def cut_head_and_tail(text: str) -> list[str]:
    """For tool traffic, whose middle is rarely what anyone looks for. The stored record stays whole."""
    head, tail = TOOL_HEAD_PIECES * PIECE_CHARS, TOOL_TAIL_PIECES * PIECE_CHARS
    if len(text) <= head + tail:
        return list(cut(text))
    return [*list(cut(text[: head + 1]))[:TOOL_HEAD_PIECES], *cut(text.rstrip()[-tail:])]


def _piece_end(text: str, start: int) -> int:
    limit = start + PIECE_CHARS
    if len(text) <= limit:
        return len(text)
    for mark in BREAKS:
        if (found := text.rfind(mark, start + SHORTEST_CUT, limit)) >= 0:
            return found + len(mark)
    return limit
