"""Claude Code: one JSON object a line, with subagents in files of their own."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.transcripts.records import (
    Reader,
    Record,
    Session,
    from_blocks,
    inside,
    said,
    titled,
    without,
    without_elements,
)

# What the harness wraps in these elements stands in the user's role, but the user did not write it.
INJECTED = (
    *("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics", "task-notification"),
    *("local-command-caveat", "local-command-stdout", "local-command-stderr", "user-prompt-submit-hook"),
    *("bash-input", "bash-stdout", "bash-stderr", "session-start-hook"),
)
REASON_FOR_REJECTION = re.compile(r"the user said:|following reason for the rejection:")
LINES_WITHOUT_A_MESSAGE = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")


class ClaudeCode(Reader):
    harness = "claude-code"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._warm_ups: set[str] = set()
        self._lone_replies: dict[str, list[dict[str, Any]]] = {}
        self._summaries: dict[str, str] = {}
        self._last_uuid: str | None = None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"type": str(), "sessionId": str(), "uuid": str()} | {"type": "summary", "leafUuid": str()}:
                return True
        return isinstance(item, dict) and item.get("type") in LINES_WITHOUT_A_MESSAGE

    def read(self, item: Any) -> Iterator[Record]:
        match item["type"]:
            case "user" | "assistant":
                for line in self._unless_a_warm_up(item):
                    self._move_to(line)
                    yield from self._message(line)
            case "attachment" if item["attachment"].get("commandMode") == "prompt":
                self._move_to(item)
                yield from map(_as_typed, from_blocks("user", item["attachment"]["prompt"]))
            case "system" if item.get("subtype") == "away_summary":
                self._move_to(item)
                yield said("system", item["content"])
            case "ai-title" | "custom-title":
                self.session = Session(str(item["sessionId"]))
                yield titled(item.get("customTitle") or item.get("aiTitle"))
            case "summary":
                self._summaries[item["leafUuid"]] = item["summary"]
            case unknown if isinstance(item.get("message"), dict):  # Other kinds of line are bookkeeping.
                raise ValueError(unknown)
        # A summary is often of another file's session. It is this one's title only if it ends at a line of this file.
        self._last_uuid = item.get("uuid", self._last_uuid)
        if self._last_uuid in self._summaries:
            yield titled(self._summaries.pop(self._last_uuid))

    def _move_to(self, line: dict[str, Any]) -> None:
        session = Session(str(line["sessionId"]))
        self.session = session.subagent(line.get("agentId", "inline")) if line.get("isSidechain") else session
        self.time, self.folder = line.get("timestamp"), line.get("cwd")

    def _unless_a_warm_up(self, line: dict[str, Any]) -> list[dict[str, Any]]:
        """The harness starts subagents just to warm its cache. They have the prompt "Warmup", or only one reply."""
        if (agent := line.get("agentId")) is None:
            return [line]
        if not line.get("parentUuid") and line["message"]["content"] == "Warmup":
            self._warm_ups.add(agent)
        if not line.get("parentUuid") and line["type"] == "assistant" and agent not in self._lone_replies:
            self._lone_replies[agent] = [line]
            return []
        return [] if agent in self._warm_ups else [*self._lone_replies.pop(agent, []), line]

    def _message(self, line: dict[str, Any]) -> Iterator[Record]:
        role, content = line["type"], line["message"]["content"]
        if line.get("isMeta"):
            return
        if line.get("isCompactSummary") or line.get("isApiErrorMessage"):
            role = "system"
        for record in from_blocks(role, content):
            if record["kind"] == "tool_result":
                yield from _result_and_reason(record)
            else:
                yield _as_typed(record)


def _as_typed(record: Record) -> Record:
    """Reduce a message in the user's role to what the user typed."""
    if record["kind"] != "user_text":
        return record
    text = without_elements(record["text"], *INJECTED).strip()
    if text.startswith("[Request interrupted"):
        text = text.partition("]")[2]
    elif text.startswith("<command-"):
        arguments = inside(text, "command-args")
        text = arguments and f"{inside(text, 'command-name')} {arguments}"
    is_relayed = text.startswith(("<teammate-message", "This session is being continued from a previous conversation"))
    return said("system" if is_relayed else "user", text)


def _result_and_reason(record: Record) -> Iterator[Record]:
    # Only at the start of a line: a source file that was read may mention the tag.
    text = without("\n" + record["tool_result"], "\n<system-reminder>", "</system-reminder>").removeprefix("\n")
    is_rejection = text.startswith("The user doesn't want to")
    result, *reason = REASON_FOR_REJECTION.split(text, maxsplit=1) if is_rejection else [text]
    yield record | {"tool_result": result}
    if reason:
        yield said("user", reason[0])
