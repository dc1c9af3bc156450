"""Copilot CLI: one event a line, with subagents' events among their parent's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.transcripts.records import Reader, Record, Session, said, tool_call, tool_result


class Copilot(Reader):
    harness = "copilot-cli"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._main = Session(path.parent.name if path.stem == "events" else path.stem)
        self._commands_of_the_user: set[str] = set()

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"type": "session.start" | "user.message" | "assistant.message", "data": dict()}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        data = item["data"]
        if item["type"] == "session.start":
            self._main = Session(str(data["sessionId"]))
        self.session = self._main.subagent(item["agentId"]) if item.get("agentId") else self._main
        self.time = item.get("timestamp")
        match item["type"]:
            case "session.start" | "session.resume":
                self._move_to(data.get("context") or {})
            case "session.context_changed":
                self._move_to(data)
            case "user.message":
                yield said("system" if data.get("isAutopilotContinuation") else "user", data["content"])
            case "assistant.message":
                yield said("assistant", data.get("content"))
            case "tool.user_requested":
                self._commands_of_the_user.add(data["toolCallId"])
            case "tool.execution_start":
                yield tool_call(data["toolName"], data.get("arguments"), data["toolCallId"])
            case "tool.execution_complete" if data["toolCallId"] not in self._commands_of_the_user:
                output = (data.get("result") or {}).get("content") or (data.get("error") or {}).get("message")
                yield tool_result(output, data["toolCallId"], is_error=not data.get("success", True))
            case "session.compaction_complete":
                yield said("system", data.get("summaryContent"))
            case "session.error":
                yield said("system", data.get("message"))

    def _move_to(self, context: dict[str, Any]) -> None:
        self.folder = context.get("cwd", self.folder)
        if context.get("repository") and context.get("hostType") == "github":
            self.remote = f"https://{context.get('repositoryHost', 'github.com')}/{context['repository']}"
