"""The sentences of a Markdown message, for quoting on one line."""

import re

from service.foundation.content import shortened

_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|^(?:\|[^\n]*|#+ |-{3,}$)|(?<!\S)\*\*(?=\w)|(?<=[\w:.`])\*\*(?!\w)", re.S | re.M
)


def paragraphs_of(message: str) -> list[str]:
    """Without code, tables and emphasis, unless those are all there is."""
    return [each for each in re.split(r"\n[ \t]*\n", _NOT_PROSE.sub("", message)) if each.strip()] or [message]


def opening_of(prose: str, chars: int) -> str:
    """Whole sentences, if those that fit say enough."""
    text = shortened(prose, chars)
    if not text.endswith("\u2026"):
        return text
    end = max(text.rfind(mark) for mark in (". ", "! ", "? "))
    return text[: end + 1] if end >= chars / 3 else text
