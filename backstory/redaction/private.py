"""Takes out what someone has put between `<private>` and `</private>`."""

import re
from bisect import bisect_left
from typing import Any

from backstory.redaction.rules import Span, replaced, unused_key

PRIVATE_MARK = "[PRIVATE]"

# In these, a tag that is never closed is a line of source code or of a log. Anywhere else a person may have typed it.
_KINDS_NOT_TYPED = ("assistant_text", "turn_complete", "system_text", "tool_call", "tool_result")
_ROLES_NOT_TYPED = ("assistant", "system", "tool")

_TAG = re.compile(r"<(/?)(?i:private)(?:\s{1,20}+[\w-]{1,40}+=[^<>\n]{0,200}+|\s{0,20}+)>")
_QUOTES = ('"', "'", "`")


def may_hold_private(encoded: str) -> bool:
    """A quick look at encoded JSON, which saves walking through it."""
    return re.search("<(?i:private)", encoded) is not None


def without_private(value: Any, *, typed: bool = True) -> Any:
    """Copy a text or a JSON value, with `[PRIVATE]` in place of each span."""
    if isinstance(value, str):
        return replaced(value, _spans(value, typed), PRIVATE_MARK) if "<" in value and _TAG.search(value) else value
    if isinstance(value, dict):
        return _object(value, typed)
    if isinstance(value, list | tuple):
        return [without_private(member, typed=typed) for member in value]
    return value


def _object(value: dict[Any, Any], typed: bool) -> dict[Any, Any]:
    body_typed = typed and value.get("kind") not in _KINDS_NOT_TYPED and value.get("role") not in _ROLES_NOT_TYPED
    copy: dict[Any, Any] = {}
    for key, member in value.items():
        name = key
        if isinstance(key, str) and "<" in key and (name := without_private(key, typed=body_typed)) != key:
            name = unused_key(name, value, copy)
        # A title is often the start of a prompt, cut off before its closing tag.
        copy[name] = without_private(member, typed=typed if key == "title" else body_typed)
    return copy


def _spans(text: str, typed: bool) -> list[Span]:
    spans: list[Span] = []
    depth, start, last_closed = 0, 0, 0
    quoted_opening: int | None = None
    for tag in _TAG.finditer(text):
        closes = bool(tag[1])
        if depth and closes:
            depth, last_closed = depth - 1, tag.end()
            if not depth:
                spans.append((start, last_closed))
        elif closes:
            # A program has both tags as strings, far apart. A person who quotes both may still mean them.
            if quoted_opening is not None and (typed or not _is_quoted(tag)):
                del spans[bisect_left(spans, (quoted_opening, 0)) :]  # those that lie within it
                spans.append((quoted_opening, tag.end()))
            quoted_opening = None
        elif _is_quoted(tag):
            quoted_opening = quoted_opening if depth else tag.start()
        else:
            start = start if depth else tag.start()
            depth += 1
    if depth and (typed or last_closed > start):
        spans.append((start, len(text) if typed else last_closed))
    return spans


def _is_quoted(tag: re.Match[str]) -> bool:
    """Whether it stands alone between quotes, as a tag does that is only being talked about."""
    before = tag.string[tag.start() - 1 : tag.start()]
    return before in _QUOTES and tag.string.startswith(before, tag.end())
