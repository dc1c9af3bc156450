"""What a rule is, and the pieces that rules share.

A rule is tried only where one of its clues occurs. A try either looks at a bounded number of characters, or finds a
secret and so consumes what it looked at. That keeps the time linear in the length of the text.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

MARK = "[REDACTED]"

# JSON that is held in a string has its quotes and line ends escaped, once or several times over.
QUOTE = r"""(?:\\{0,7}+["'`])"""
LINE_BREAK = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
# An agent that reads a file sees a number before each line, and a diff has a sign there.
LINE_NUMBER = r"(?:[ ]{0,8}+\d{1,7}+(?:→|\\u2192|\t|\\t|[:|-])|[+>])?"
NEXT_LINE = rf"(?:[ \t]{{0,8}}+{LINE_BREAK}{LINE_NUMBER}(?:[ \t]|\\t){{0,60}}+)"
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"

Span = tuple[int, int]


class Rule(NamedTuple):
    clues: Sequence[str]  # In lower case.
    find: Callable[[str, int], Sequence[Span]]  # Is given the text, and where a clue starts in it.


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns are compiled when first needed, because a hook waits for the import and needs few of them."""
    return re.compile(pattern, re.VERBOSE | re.ASCII)


def matching(clues: Sequence[str], pattern: str, confirms: Callable[[str], object] = bool) -> Rule:
    """A rule whose pattern starts at the clue, and has a group named `secret`."""

    def find(text: str, position: int) -> Sequence[Span]:
        match = compiled(pattern).match(text, position)
        return [match.span("secret")] if match and confirms(match["secret"]) else ()

    return Rule(clues, find)


def line_before(text: str, position: int) -> str:
    """The end of what stands before the position on its line."""
    return text[max(position - 100, 0) : position].rpartition("\n")[2].rpartition("\\n")[2]


def replaced(text: str, spans: Iterable[Span], mark: str) -> str:
    """The spans must be in order and apart."""
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return mark.join([*kept, text[position:]])


def unused_key(key: str, original: Collection[str], copy: Collection[str]) -> str:
    """Two keys of an object that were both replaced must not become one."""
    return f"{key} {len(copy)}" if key in original or key in copy else key
