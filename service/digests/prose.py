"""The sentences of a Markdown message, for quoting on one line."""

import re

_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|^(?:\|[^\n]*|#+ |-{3,}$)|(?<!\S)\*\*(?=\w)|(?<=[\w:.`])\*\*(?!\w)", re.S | re.M
)


def paragraphs_of(message: str) -> list[str]:
    """Without code, tables and emphasis, unless those are all there is."""
    return [each for each in re.split(r"\n[ \t]*\n", _NOT_PROSE.sub("", message)) if each.strip()] or [message]
