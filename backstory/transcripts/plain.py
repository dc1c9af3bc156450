"""Plain `{role, content}` messages: one after another, or in lists that are a conversation each."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.common.messages import records_of, time_of
from backstory.common.records import Record
from backstory.transcripts.records import Reader, Session, titled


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
        if not isinstance(messages := conversation["messages"], list):
            raise TypeError("not a list of messages")
        self.session = _named_session(conversation) or self._new_session(messages[:1])
        self.time = time_of(conversation)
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
        self.time = time_of(message) or self.time
        yield from records_of(message)


def _is_a_message(item: Any) -> bool:
    return isinstance(item, dict) and "role" in item and not item.keys().isdisjoint(("content", "text", "parts"))


def _named_session(item: dict[str, Any]) -> Session | None:
    return None if (uid := item.get("session_id")) in (None, "") else Session(str(uid))


def name_by_place(path: Path, opening: str) -> str:
    return f"{path.stem}-{hashlib.sha256(f'[{str(path)!a}, {opening}]'.encode()).hexdigest()[:12]}"
