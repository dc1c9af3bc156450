"""Plain `{role, content}` messages: one after another, or in lists that are a conversation each."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.transcripts.records import Reader, Record, Session, from_blocks, titled, tool_call, tool_result

ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


class Plain(Reader):
    harness = "messages"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._conversations = 0
        self._loose_messages: Session | None = None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"role": str(), "content": _}:
                return True
            case {"messages": [first, *_]} | [first, *_]:
                return isinstance(first, dict) and "role" in first and "content" in first
        return False

    def read(self, item: Any) -> Iterator[Record]:
        if isinstance(item, dict) and "messages" not in item:
            named = Session(str(item["session_id"])) if item.get("session_id") else None
            self.session = self._loose_messages = named or self._loose_messages or self._new_session(item)
            yield from self._message(item)
            return
        conversation = item if isinstance(item, dict) else {"messages": item}
        uid, messages = conversation.get("session_id"), conversation["messages"]
        self.session = Session(str(uid)) if uid else self._new_session(messages[:1])
        self.time = _time_of(conversation)
        yield titled(conversation.get("title"), "user")
        for message in messages:
            yield from self._message(message)

    def _new_session(self, opening: Any) -> Session:
        """Name a session by its place and its opening, which both stay as it grows."""
        self._conversations += 1
        digest = hashlib.sha256(ascii([str(self.path), self._conversations, opening]).encode()).hexdigest()
        return Session(f"{self.path.stem}-{digest[:12]}")

    def _message(self, message: dict[str, Any]) -> Iterator[Record]:
        self.time = _time_of(message) or self.time
        named_role = message["role"].strip()
        # Any other role is somebody's name, as in the minutes of a meeting.
        role = ROLES.get(named_role.lower(), "user")
        speaker = message.get("name") or (named_role.lower() not in ROLES and named_role)
        if role == "tool":
            yield tool_result(message["content"], message.get("tool_call_id"))
            return
        calls = message.get("tool_calls") or []
        for record in from_blocks(role, message.get("content") if calls else message["content"]):
            yield record | {"speaker": str(speaker)} if speaker else record
        for call in calls:
            function = call.get("function", call)
            yield tool_call(function["name"], function.get("arguments", function.get("args")), call.get("id"))


def _time_of(item: dict[str, Any]) -> object:
    return item.get("timestamp") or item.get("created_at")
