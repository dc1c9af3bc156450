"""Reads a `{role, content}` message, as model providers' SDKs and other programs give it, in a file or a request."""

import json
import re
from collections.abc import Iterator
from typing import Any

from backstory.common.records import Record, from_blocks, text_of, tool_call, tool_result

ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
PLACES_FOR_WORDS = ("content", "text", "parts", "value", "refusal")
NOT_WORDS = re.compile(
    r"(?:input_|output_)?(?:image|audio|video|file|document)(?:_url|_file|_asset_pointer)?|(?:inline|file)_?data"
    r"|(?:redacted_)?thinking|reasoning"
)


def records_of(message: dict[str, Any]) -> Iterator[Record]:
    named_role = message["role"].strip()
    # Any other role is somebody's name, as in the minutes of a meeting.
    role = ROLES.get(named_role.lower(), "user")
    speaker = message.get("name") or (named_role.lower() not in ROLES and named_role)
    calls = message.get("tool_calls") or list(filter(None, [message.get("function_call")]))
    if not calls and message.keys().isdisjoint(PLACES_FOR_WORDS):
        raise KeyError("content")
    content = _content_in(message)
    if role == "tool":
        yield tool_result(_words(content), message.get("tool_call_id"))
        return
    for record in from_blocks(role, list(map(_as_a_block, content if isinstance(content, list) else [content]))):
        yield record | {"speaker": str(speaker)} if speaker else record
    for call in calls:
        function = call.get("function", call)
        yield tool_call(function["name"], function.get("arguments", function.get("args")), call.get("id"))


def _content_in(holder: dict[str, Any]) -> Any:
    return next((holder[name] for name in PLACES_FOR_WORDS if holder.get(name) not in (None, "", [])), None)


def _as_a_block(part: Any) -> Any:
    match part:
        case {"type": "tool_use"}:
            return part
        case {"type": "tool_result"}:
            return part | {"content": _words(part.get("content"))}
    return _words(part)


def _words(content: Any) -> str:
    """Programs put the words in many places. An object of a shape that is not known is kept as JSON."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_words, content)))
    if not isinstance(content, dict):
        return text_of(content)
    kind = str(content.get("type") or content.get("content_type") or "")
    # Gemini's parts have no type, and are named by their one field.
    if not content or content.get("thought") is True or NOT_WORDS.fullmatch(kind or "".join(content).lower()):
        return ""
    places = content.keys() & PLACES_FOR_WORDS
    if places and (kind or "text" in places or content.keys() <= {*places, "annotations", "role"}):
        return _words(_content_in(content))
    return json.dumps(content, ensure_ascii=False)


def time_of(item: dict[str, Any]) -> object:
    return item.get("timestamp") or item.get("created_at")
