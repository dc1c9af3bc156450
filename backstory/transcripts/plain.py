"""Plain `{role, content}` messages: one after another, or in lists that are a conversation each."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.transcripts.records import Reader, Record, Session, from_blocks, text_of, titled, tool_call, tool_result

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


class Plain(Reader):
    harness = "messages"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._conversations = 0
        self._loose_messages: Session | None = None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"messages": list(messages)} | list(messages):
                return any(map(_is_a_message, messages))
        return _is_a_message(item)

    def read(self, item: Any) -> Iterator[Record]:
        if isinstance(item, dict) and "messages" not in item:
            named = _named_session(item)
            if named and named != self._loose_messages:
                self.time = None
            self.session = self._loose_messages = named or self._loose_messages or self._new_session(item)
            yield from self._message(item)
            return
        conversation = item if isinstance(item, dict) else {"messages": item}
        messages = conversation["messages"]
        self.session = _named_session(conversation) or self._new_session(messages[:1])
        self.time = _time_of(conversation)
        yield titled(conversation.get("title"), "user")
        for number, message in enumerate(messages, 1):
            with self.reporting(f"message {number}"):
                yield from self._message(message)

    def _new_session(self, opening: Any) -> Session:
        """Name a session by its place and its opening, which both stay as it grows."""
        self._conversations += 1
        particulars = f"{self._conversations}, {opening!a}"
        return Session(name_by_place(self.path, particulars), opening=particulars)

    def _message(self, message: dict[str, Any]) -> Iterator[Record]:
        self.time = _time_of(message) or self.time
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


def _is_a_message(item: Any) -> bool:
    return isinstance(item, dict) and "role" in item and not item.keys().isdisjoint(("content", "text", "parts"))


def _named_session(item: dict[str, Any]) -> Session | None:
    return None if (uid := item.get("session_id")) in (None, "") else Session(str(uid))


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


def name_by_place(path: Path, opening: str) -> str:
    return f"{path.stem}-{hashlib.sha256(f'[{str(path)!a}, {opening}]'.encode()).hexdigest()[:12]}"


def _time_of(item: dict[str, Any]) -> object:
    return item.get("timestamp") or item.get("created_at")
