"""Reads a `{role, content}` message, as model providers' SDKs and other programs give it, in a file or a request."""

import json
import re
from collections.abc import Iterator, Mapping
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
    r"|computer_screenshot|(?:redacted_)?thinking|reasoning"
)


def records_of(message: dict[str, Any]) -> Iterator[Record]:
    """Some items of OpenAI's Responses API stand beside the messages, with a `type` and no role."""
    match "" if "role" in message else message.get("type"):
        case "function_call" | "custom_tool_call":
            yield _call(message, message.get("call_id"))
        case str(kind) if kind.endswith("_call_output"):
            yield tool_result(_words(message["output"]), message.get("call_id"))
        case "reasoning":
            pass
        case str(kind) if kind.endswith("_call"):  # of a tool that the provider ran itself, such as a web search
            yield from _hosted_call(kind.removesuffix("_call"), message)
        case _:
            yield from _spoken(message)


def without_media(value: Any) -> Any:
    """A message that reads the same, less the pictures, files and thinking that would only be sent to be dropped."""
    if hasattr(value, "model_dump"):  # a message, or a part of one, from a model provider's SDK
        value = value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, list | tuple):
        return list(map(without_media, value))
    if not isinstance(value, Mapping):
        return value
    if "role" not in value and _is_wordless(value):
        return {"type": value.get("type") or "file"}
    if "role" not in value and "type" not in value:
        return value
    lighter = {name: without_media(value[name]) for name in ("content", "parts", "output") if name in value}
    return {**value, **lighter, **({"audio": {"transcript": _transcript(value)}} if _transcript(value) else {})}


def _hosted_call(tool: str, item: dict[str, Any]) -> Iterator[Record]:
    arguments = next((item[name] for name in ("action", "arguments", "queries", "code") if name in item), None)
    call_id = item.get("call_id") or item.get("id")
    yield tool_call(item.get("name") or tool, arguments, call_id)
    if result := item.get("error") or item.get("output") or item.get("outputs") or item.get("results"):
        yield tool_result(_words(result), call_id, is_error=item.get("error"))


def _transcript(message: Mapping[str, Any]) -> Any:
    """Of an answer that was spoken."""
    return audio.get("transcript") if isinstance(audio := message.get("audio"), Mapping) else None


def _spoken(message: dict[str, Any]) -> Iterator[Record]:
    named_role = message["role"].strip()
    # Any other role is somebody's name, as in the minutes of a meeting.
    role = ROLES.get(named_role.lower(), "user")
    speaker = message.get("name") or (named_role.lower() not in ROLES and named_role)
    calls = message.get("tool_calls") or list(filter(None, [message.get("function_call")]))
    if not calls and not _transcript(message) and message.keys().isdisjoint(PLACES_FOR_WORDS):
        raise KeyError("content")
    content = _content_in(message)
    content = _transcript(message) if content is None else content
    if role == "tool":
        yield tool_result(_words(content), message.get("tool_call_id"))
        return
    for record in from_blocks(role, list(map(_as_a_block, content if isinstance(content, list) else [content]))):
        yield record | {"speaker": str(speaker)} if speaker else record
    for call in calls:
        yield _call(call.get("function") or call.get("custom") or call, call.get("id"))


def _call(function: dict[str, Any], call_id: Any) -> Record:
    arguments = next((function[name] for name in ("arguments", "args", "input") if name in function), None)
    return tool_call(function["name"], arguments, call_id)


def _content_in(holder: dict[str, Any]) -> Any:
    return next((holder[name] for name in PLACES_FOR_WORDS if holder.get(name) not in (None, "", [])), None)


def _as_a_block(part: Any) -> Any:
    match part:
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use"}:
            return part | {"type": "tool_use"}
        case {"type": str(kind)} if kind.endswith("tool_result"):
            return part | {"type": "tool_result", "content": _words(part.get("content"))}
    return _words(part)


def _words(content: Any) -> str:
    """Programs put the words in many places. An object of a shape that is not known is kept as JSON."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_words, content)))
    if not isinstance(content, dict):
        return text_of(content)
    if not content or _is_wordless(content):
        return ""
    places = content.keys() & PLACES_FOR_WORDS
    if places and (_kind_of(content) or "text" in places or content.keys() <= {*places, "annotations", "role"}):
        return _words(_content_in(content))
    return json.dumps(
        {name: value for name, value in content.items() if name != "encrypted_content"}, ensure_ascii=False
    )


def _kind_of(part: Mapping[str, Any]) -> str:
    return str(part.get("type") or part.get("content_type") or "")


def _is_wordless(part: Mapping[str, Any]) -> bool:
    # Gemini's parts have no type, and are named by their one field.
    return part.get("thought") is True or bool(NOT_WORDS.fullmatch(_kind_of(part) or "".join(map(str, part)).lower()))


def time_of(item: dict[str, Any]) -> object:
    return item.get("timestamp") or item.get("created_at")
