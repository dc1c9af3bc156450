"""The sentences of a Markdown message, for quoting on one line."""

import re

from service.foundation.content import shortened

_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|^(?:\|[^\n]*|#+ |-{3,}$)|(?<!\S)\*\*(?=\w)|(?<=[\w:.`])\*\*(?!\w)", re.S | re.M
)
_SENTENCE_END = re.compile(r"(?<! \d)[.!?](?= )")  # and not the number of an item in a list


def paragraphs_of(message: str) -> list[str]:
    """Without code, tables and emphasis, unless those are all there is."""
    return [each for each in re.split(r"\n[ \t]*\n", _NOT_PROSE.sub("", message)) if each.strip()] or [message]


def opening_of(prose: str, chars: int) -> str:
    """Whole sentences, if those that fit say enough."""
    text = shortened(prose, chars)
    if not text.endswith("\u2026"):
        return text
    end = max((mark.end() for mark in _SENTENCE_END.finditer(text)), default=0)
    return text[:end] if end >= chars / 3 else text.rsplit(" ", 1)[0].removesuffix("\u2026") + "\u2026"
