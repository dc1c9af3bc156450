"""The records that messages of every format are read into."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Record = dict[str, Any]

# What reading raises when an item is not as its format has it.
WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)


def said(role: str, content: Any) -> Record:
    return {"kind": f"{role}_text", "text": text_of(content)}


def tool_call(name: Any, arguments: Any, call_id: Any) -> Record:
    if isinstance(arguments, str) and arguments.startswith("{"):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    return {"kind": "tool_call", "tool_name": str(name), "tool_input": arguments, "tool_use_id": str(call_id)}


def tool_result(content: Any, call_id: Any, *, is_error: object = False, exit_code: int | None = None) -> Record:
    return {
        "kind": "tool_result",
        "tool_result": text_of(content),
        "tool_use_id": str(call_id),
        "is_error": bool(is_error or exit_code),
    } | ({} if exit_code is None else {"exit_code": exit_code})


def text_of(content: Any) -> str:
    """Return the words in a message's content, without its images and attached documents."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text"))
    return "" if content is None else str(content)


def from_blocks(role: str, content: Any) -> Iterator[Record]:
    """Read a message's content, be it a string or a list of text and tool blocks."""
    for block in content if isinstance(content, list) else [content]:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_use":
            yield tool_call(block["name"], block.get("input"), block.get("id"))
        elif kind == "tool_result":
            yield tool_result(block.get("content"), block.get("tool_use_id"), is_error=block.get("is_error"))
        else:
            yield said(role, block)


def without(text: str, opening: str, closing: str) -> str:
    """Remove every stretch from `opening` to `closing`. A lazy regex would be quadratic where none is closed."""
    kept, position = [], 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[position:start])
        position = end + len(closing)
    return "".join([*kept, text[position:]])


def without_elements(text: str, *tags: str) -> str:
    for tag in tags if "</" in text else ():
        if (closing := f"</{tag}>") in text:
            text = without(without(text, f"<{tag}>", closing), f"<{tag} ", closing)
    return text
