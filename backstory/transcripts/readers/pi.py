"""Pi: a header, then one entry a line. The entries form a tree, and branches that were left are read too."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result, without
from backstory.transcripts.locations import folder_from
from backstory.transcripts.records import Reader, Session, number_in, titled

EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\s*\Z")
# The user's own shell commands, and what is injected.
ROLES_LEFT_OUT = ("bashExecution", "custom", "hookMessage", "system")
SKILL = re.compile(r'<skill name="([^"]{1,200})" location="')


class Pi(Reader):
    harness = "pi"

    @staticmethod
    def usual_places() -> Iterable[Path]:
        home = folder_from("PI_CODING_AGENT_DIR", Path.home() / ".pi" / "agent")
        return [folder_from("PI_CODING_AGENT_SESSION_DIR", home / "sessions")]

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"type": "session", "id": str(), "cwd": str()}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        self.time = item.get("timestamp")
        match item["type"]:
            case "session":
                self.session, self.folder = Session(str(item["id"])), item["cwd"]
            case "message":
                yield from _message(item["message"])
            case "compaction" | "branch_summary":
                yield said("system", item["summary"])
            case "session_info":
                yield titled(item.get("name"), "user")


def _message(message: dict[str, Any]) -> Iterator[Record]:
    match message["role"]:
        case "user":
            yield said("user", _as_typed(text_of(message["content"])))
        case "assistant":
            for block in message["content"]:
                if block["type"] == "toolCall":
                    yield tool_call(block["name"], block.get("arguments"), block["id"])
                else:
                    yield said("assistant", block)
            if message.get("stopReason") == "error":
                yield said("system", message.get("errorMessage"))
        case "toolResult":
            output, is_error = text_of(message["content"]), message.get("isError")
            exit_code = number_in(EXIT_CODE.search(output[-100:])) if is_error else None
            yield tool_result(output, message["toolCallId"], is_error=is_error, exit_code=exit_code)
        case "compactionSummary" | "branchSummary":
            yield said("system", message["summary"])
        case role if role not in ROLES_LEFT_OUT:
            raise ValueError(role)


def _as_typed(text: str) -> str:
    if skill := SKILL.match(text):
        arguments = text.rpartition("\n</skill>")[2].strip()
        return arguments and f"/skill:{skill[1]} {arguments}"
    return without(text, '<file name="', "</file>")
