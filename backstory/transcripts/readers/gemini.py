"""Gemini CLI: one document in the old layout; in the new one, a header and then a log of changes to its messages."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result, without_elements
from backstory.transcripts.locations import gemini_folder
from backstory.transcripts.records import Reader, Session, fingerprint, inside, number_in, titled

RECAP_OPENINGS = ("<state_snapshot>", "<scratchpad>")
REPLY_TO_A_RECAP = "Got it. Thanks for the additional context!"
INJECTED_OPENINGS = (
    *("<session_context>", "This is the Gemini CLI. We are setting up", "I ran the following shell command:\n```"),
    *("Here is the user's editor context", "Here is a summary of changes in the user's editor context"),
    *("System: Potential loop detected", "System: Please continue.", "Background execution update:\n<"),
)
STEERING_OPENINGS = ("User steering update:\n<user_input>", "User hints:\n<user_input>")
REFERENCED_CONTENT = re.compile(r"^--- Content from referenced (?:files|context) ---", re.MULTILINE)
EXIT_CODE = re.compile(r"\nExit Code: (-?\d{1,10})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*\Z")
MCP_TOOL = re.compile(r"(\S+) \((.+) MCP Server\)")
WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\s+- (.+)|working in the directory: (.+)")


class Gemini(Reader):
    """The log restates messages as they gain tool calls, and after a rewind. Each thing said is taken once."""

    harness = "gemini-cli"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._taken: set[bytes] = set()
        self._expansions: set[bytes] = set()
        self._last_prompt = b""
        marker = next((folder.with_name(".project_root") for folder in path.parents if folder.name == "chats"), None)
        if marker and marker.is_file():
            self.folder = marker.read_text("utf-8", "replace").strip()

    @staticmethod
    def usual_places() -> Iterable[Path]:
        return sorted(gemini_folder().glob("tmp/*/chats"))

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
        for number, message in enumerate([item] if "type" in item else changes.get("messages", []), 1):
            with self.reporting("" if message is item else f"message {number}"):
                self.time = message.get("timestamp")
                for record in self._message(message):
                    if self._is_new(record, message.get("id"), is_restated="$set" in item):
                        yield record
        if "summary" in changes:
            yield titled(changes["summary"], "agent")

    def _is_new(self, record: Record, message_id: object, *, is_restated: bool) -> bool:
        content = [record["kind"], record.get("tool_use_id"), record.get("text")]
        anywhere, here = fingerprint(content), fingerprint([message_id, content])
        # Compaction restates the history under new ids.
        is_new = (anywhere if is_restated else here) not in self._taken
        self._taken |= {anywhere, here}
        return is_new

    def _message(self, message: dict[str, Any]) -> Iterator[Record]:
        text = _words(message.get("content"))
        if message["type"] == "error" or text.startswith(RECAP_OPENINGS):
            yield said("system", text)
        elif message["type"] == "user":
            yield said("user", self._as_typed(text, _words(message.get("displayContent"))))
        elif message["type"] == "gemini" and text != REPLY_TO_A_RECAP:
            yield said("assistant", text)
        for number, call in enumerate(message.get("toolCalls") or []):
            call_id = call.get("id") or f"{message['id']}-{number}"
            yield tool_call(_tool_name(call), call.get("args"), call_id)
            if call.get("result"):
                yield _result(call, call_id)

    def _as_typed(self, sent: str, shown: str) -> str:
        """`sent` went to the model. `shown` is there if the user saw something else, as when a command was expanded."""
        if sent.startswith(INJECTED_OPENINGS):
            if workspace := WORKSPACE.search(sent):
                self.folder = self.folder or (workspace[1] or workspace[2]).strip()
            return ""
        if shown:
            self._expansions.add(fingerprint(sent))
        elif fingerprint(sent) in self._expansions:  # A history that is restated has only what was sent.
            return ""
        text = without_elements(REFERENCED_CONTENT.split(shown or sent, maxsplit=1)[0], "hook_context").strip()
        # When a hook or the CLI makes the model go on, the prompt that began the turn is shown again.
        if shown and fingerprint(text) == self._last_prompt and not sent.startswith(text) and text[:1] != "/":
            return ""
        self._last_prompt = fingerprint(text) if text else self._last_prompt
        return inside(text, "user_input") if text.startswith(STEERING_OPENINGS) else text


def _words(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    return text_of([part for part in parts if not (isinstance(part, dict) and part.get("thought"))]).strip()


def _tool_name(call: dict[str, Any]) -> str:
    """Older versions name an MCP tool's server only for display."""
    shown = MCP_TOOL.fullmatch(str(call.get("displayName"))[:200])
    return f"mcp_{shown[2]}_{shown[1]}" if shown and shown[1] == call["name"] else str(call["name"])


def _result(call: dict[str, Any], call_id: object) -> Record:
    output = without_elements(text_of(_output(call["result"])), "hook_context")
    if output.startswith("<untrusted_context>\n"):
        output = inside(output, "untrusted_context")
    # The status only says that the shell ran.
    exit_code = number_in(EXIT_CODE.search(output[-1000:])) if call["name"] == "run_shell_command" else None
    return tool_result(output, call_id, is_error=call.get("status") in ("error", "cancelled"), exit_code=exit_code)


def _output(result: Any) -> Any:
    match result:
        case list():
            return [_output(part) for part in result]
        case {"functionResponse": {"response": {"output": str(output)} | {"error": str(output)}}}:
            return output
        case {"functionResponse": {"response": response}}:
            return json.dumps(response, ensure_ascii=False)
    return result
