"""Finds, by rule, the things that a statement is about."""

import re
from collections.abc import Iterable

from service.passages.analysis import STOP_WORDS

MAX_ENTITIES = 64
LONGEST_ENTITY = 200

_WORD = re.compile(r"[\w./~-]+|[!?:;\n]")
_CODE = re.compile(
    r"""--\w[\w-]*                  # a flag
    | [\w.~-]*(?:/[\w.-]+){2,} | [\w-]*/[\w-]+\.\w+   # a path; one slash alone may be "and/or"
    | [\w-]{2,}(?:\.[A-Za-z]\w*)+   # a file or a dotted name
    | _*[^\W_]+(?:_+[^\W_]+)+       # snake_case
    | [A-Z]?[a-z][a-z0-9]*[A-Z]\w*  # camelCase
    | [A-Z][A-Z0-9]+                # an acronym
    """,
    re.VERBOSE,
)


def entities_of(content: str, given: Iterable[str] = ()) -> list[str]:
    """The caller's first, then paths, identifiers and names. Spellings that differ only in case count once."""
    distinct: dict[str, str] = {}
    for entity in [*(name.strip() for name in given), *_found_in(content)]:
        if entity:
            distinct.setdefault(entity.casefold(), entity)
    return list(distinct.values())[:MAX_ENTITIES]


def _found_in(content: str) -> list[str]:
    found = []
    opens_sentence = True
    for token in _WORD.findall(content):
        word = token.rstrip("./-")
        # A capital at the start of a sentence says nothing.
        is_name = word.istitle() and not opens_sentence and word.casefold() not in STOP_WORDS
        if 1 < len(word) <= LONGEST_ENTITY and (is_name or _CODE.fullmatch(word)):
            found.append(word)
        opens_sentence = token[-1] in ".!?:;\n-"
    return found
