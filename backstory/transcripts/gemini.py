"""Gemini CLI: one document in the old layout; in the new one, a header and then a log of changes to its messages."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.transcripts.records import Reader, Record, Session, said, text_of, titled, tool_call, tool_result

RECAP_OPENINGS = ("<state_snapshot>", "<scratchpad>")
REPLY_TO_A_RECAP = "Got it. Thanks for the additional context!"
WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\s+- (.+)|working in the directory: (.+)")


class Gemini(Reader):
    """The log restates messages as they gain tool calls, and after a rewind. Each thing said is taken once."""

    harness = "gemini-cli"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._taken: set[bytes] = set()
        marker = next((folder.with_name(".project_root") for folder in path.parents if folder.name == "chats"), None)
        if marker and marker.is_file():
            self.folder = marker.read_text("utf-8", "replace").strip()

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"sessionId": str(), "projectHash": str()} | {"$set": dict()}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        if "projectHash" in item:
            parent = self.path.parent.name if item.get("kind") == "subagent" else "chats"
            self.session = Session(str(item["sessionId"]), None if parent == "chats" else parent)
        changes = item.get("$set", item)
        for message in [item] if "type" in item else changes.get("messages", []):
            self.time = message.get("timestamp")
            for record in self._message(message):
                if self._is_new(record, message.get("id"), is_restated="$set" in item):
                    yield record
        if "summary" in changes:
            yield titled(changes["summary"])

    def _is_new(self, record: Record, message_id: object, *, is_restated: bool) -> bool:
        content = [record["kind"], record.get("tool_use_id"), record.get("text")]
        anywhere, here = (hashlib.sha256(ascii(key).encode()).digest() for key in (content, [message_id, content]))
        # Compaction restates the history under new ids.
        is_new = (anywhere if is_restated else here) not in self._taken
        self._taken |= {anywhere, here}
        return is_new

    def _message(self, message: dict[str, Any]) -> Iterator[Record]:
        content = message.get("content")
        parts = content if isinstance(content, list) else [content]
        text = text_of([part for part in parts if not (isinstance(part, dict) and part.get("thought"))]).strip()
        if text.startswith("<session_context>"):
            if workspace := WORKSPACE.search(text):
                self.folder = self.folder or (workspace[1] or workspace[2]).strip()
        elif message["type"] == "error" or text.startswith(RECAP_OPENINGS):
            yield said("system", text)
        elif message["type"] in ("user", "gemini") and text != REPLY_TO_A_RECAP:
            yield said("user" if message["type"] == "user" else "assistant", text)
        for number, call in enumerate(message.get("toolCalls") or []):
            call_id = call.get("id") or f"{message['id']}-{number}"
            yield tool_call(call["name"], call.get("args"), call_id)
            if result := call.get("result"):
                yield tool_result(_output(result), call_id, is_error=call.get("status") == "error")


def _output(result: Any) -> Any:
    match result:
        case list():
            return [_output(part) for part in result]
        case {"functionResponse": {"response": {"output": str(output)} | {"error": str(output)}}}:
            return output
        case {"functionResponse": {"response": response}}:
            return json.dumps(response, ensure_ascii=False)
    return result
