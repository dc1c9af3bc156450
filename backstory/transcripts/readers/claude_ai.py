"""claude.ai's export: an array of conversations, each with the messages of all its branches."""

from collections.abc import Iterator
from typing import Any

from backstory.common.records import Record, said, tool_call, tool_result
from backstory.transcripts.records import Reader, Session, titled

ROLES = {"human": "user", "assistant": "assistant"}
NAMES_OF_PASTED_TEXT = ("", "paste.txt")


class ClaudeAi(Reader):
    harness = "claude-ai"

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"uuid": str(), "chat_messages": list()}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        self.session, self.time = Session(str(item["uuid"])), item.get("created_at")
        yield titled(item.get("name"), "agent")
        for number, message in enumerate(item["chat_messages"], 1):
            with self.reporting(f"message {number}"):
                self.time = message.get("created_at") or self.time
                yield from _message(message, number)


def _message(message: dict[str, Any], number: int) -> Iterator[Record]:
    role, call_id = ROLES.get(message["sender"], "system"), None
    # `text` repeats the blocks, with the reasoning among them. Older exports have nothing else.
    for place, block in enumerate(message.get("content") or [{"type": "text", "text": message["text"]}]):
        if block["type"] == "text":
            yield said(role, block)
        elif block["type"] == "tool_use":
            call_id = block.get("id") or f"{number}-{place}"
            yield tool_call(block["name"], block.get("input"), call_id)
        elif block["type"] == "tool_result":
            answered = block.get("tool_use_id") or call_id
            yield tool_result(block.get("content"), answered, is_error=block.get("is_error"))
    # A long paste becomes an attachment. It is a part of the message, though not one that the user wrote.
    for attachment in message.get("attachments") or ():
        if attachment.get("file_name") in NAMES_OF_PASTED_TEXT:
            yield said("system", attachment.get("extracted_content"))
