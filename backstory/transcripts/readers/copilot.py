"""Copilot CLI: one event a line, with subagents' events among their parent's."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result
from backstory.transcripts.locations import copilot_folder
from backstory.transcripts.records import Reader, Session, number_in, titled

EXIT_CODE = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z")


class Copilot(Reader):
    harness = "copilot-cli"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._main = Session(path.parent.name if path.stem == "events" else path.stem)
        self._commands_of_the_user: set[str] = set()
        self._tasks: dict[str, str] = {}

    @staticmethod
    def usual_places() -> Iterable[Path]:
        return [copilot_folder() / "session-state"]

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
                source = str(data.get("source") or "user")  # Otherwise a skill, a hook, a schedule or another agent.
                is_typed = source == "user" and not data.get("isAutopilotContinuation")
                if not source.startswith("skill"):
                    yield said("user" if is_typed else "system", data["content"])
            case "assistant.message":
                yield said("assistant", data.get("content"))
            case "tool.user_requested":
                self._commands_of_the_user.add(data["toolCallId"])
            case "tool.execution_start":
                yield tool_call(data["toolName"], data.get("arguments"), data["toolCallId"])
                match data:
                    case {"toolName": "task", "arguments": {"description": task}}:
                        self._tasks[data["toolCallId"]] = task
            case "subagent.started" if item.get("agentId"):
                yield titled(self._tasks.pop(data.get("toolCallId"), None), "agent")
            case "tool.execution_complete" if data["toolCallId"] not in self._commands_of_the_user:
                yield _result(data)
            case "session.compaction_complete":
                yield said("system", data.get("summaryContent"))
            case "session.error":
                yield said("system", data.get("message"))

    def _move_to(self, context: dict[str, Any]) -> None:
        self.folder = context.get("cwd", self.folder)
        self.branch = context.get("branch")
        if context.get("repository") and context.get("hostType") == "github":
            self.remote = f"https://{context.get('repositoryHost', 'github.com')}/{context['repository']}"


def _result(data: dict[str, Any]) -> Record:
    output = text_of((data.get("result") or {}).get("content") or (data.get("error") or {}).get("message"))
    # `success` only says that the shell ran.
    exit_code = number_in(EXIT_CODE.search(output[-200:]))
    return tool_result(output, data["toolCallId"], is_error=not data.get("success", True), exit_code=exit_code)
