"""Where a value starts and ends, with or without quotes."""

from typing import NamedTuple

from backstory.redaction.rules import LINE_BREAK, QUOTE, Span, compiled, line_before
from backstory.redaction.values import JUDGED_CHARS

_QUOTED = rf"""
    (?: [bruNL@] | (?:SecretStr|Secret|String::from|\[\]byte|Some|Buffer\.from|new\ String|PASSWORD)\( )?
    (?P<quote>\"\"\"|'''|{QUOTE}) (?P<value>(?:(?!(?P=quote))(?:\\[^\n]|[^\\\n])|(?<=[^'])''(?=\w))*+)
"""
# A password may hold any sign. So a value ends only at a space, at the next setting, or where its string does.
_BARE = r"""
    (?P<value>(?: [^\s"'`\\,;&<]
                | (?!&&|&amp;) [,;&] (?=[^\s"'`\\]) (?![A-Za-z][\w.-]{1,40}+(?:\ [A-Za-z]{1,12})?=)
                | (?<=\w) ["'`] (?=\w) | <(?!/|br) | \\\\(?![\\nrt"']) | \\(?![\s\\nrt"']) )++)
"""
_OPENERS = {")": "(", "]": "[", "}": "{"}


class Literal(NamedTuple):
    text: str  # Of a long one, only the start.
    start: int
    quoted: bool
    source: str
    opening: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def span(self) -> Span:
        """Read a long one to its end, which is done only once it is known to be a secret."""
        whole = self if len(self.text) < JUDGED_CHARS else literal_at(self.source, self.opening, len(self.source))
        return self.start, (whole or self).end

    def ends_line(self) -> bool:
        ending = rf"[ \t]{{0,40}}+(?:{LINE_BREAK}|\Z|(?<=\s)\#|\\*\"(?:[,}}]|\Z))"
        return compiled(ending).match(self.source, self.end) is not None


def literal_at(text: str, position: int, reach: int = JUDGED_CHARS + 30) -> Literal | None:
    if quoted := compiled(_QUOTED).match(text, position, position + reach):
        value = quoted["value"]
        if not value or (not value[0].isalnum() and _closes_a_string(text, quoted.start("quote"), quoted["quote"])):
            return None
        return Literal(value, quoted.start("value"), True, text, position)
    if bare := compiled(_BARE).match(text, position, position + reach):
        value = bare["value"]
        # A bracket at its end that it never opened belongs to what stands around it.
        if value[-1] in _OPENERS and _OPENERS[value[-1]] in line_before(text, position):
            value = _without_closers(value)
        return Literal(value, position, False, text, position) if value else None
    return None


def _without_closers(value: str) -> str:
    for _ in range(4):
        if not value or value[-1] not in _OPENERS or value.count(value[-1]) <= value.count(_OPENERS[value[-1]]):
            break
        value = value[:-1]
    return value


def _closes_a_string(text: str, position: int, quote: str) -> bool:
    """As the second quote does in `input("Password: ")`."""
    return line_before(text, position).count(quote) % 2 == 1
