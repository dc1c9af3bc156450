"""Claude Code: one JSON object a line, with subagents in files of their own."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backstory.common.records import Record, from_blocks, said, tool_result, without, without_elements
from backstory.transcripts.locations import claude_folder
from backstory.transcripts.records import Reader, Session, inside, number_in, sidecar, titled
from backstory.transcripts.spilled import whole_output

# What the harness wraps in these elements stands in the user's role, but the user did not write it.
INJECTED = (
    *("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics", "task-notification"),
    *("local-command-caveat", "local-command-stdout", "local-command-stderr", "user-prompt-submit-hook"),
    *("bash-input", "bash-stdout", "bash-stderr", "session-start-hook"),
)
INJECTED_OPENINGS = (
    *("<tick>", "Base directory for this skill:", "Caveat: The messages below were generated"),
    *("Unknown skill:", "Unknown slash command:"),
)
INJECTED_MESSAGES = ("Tool loaded.", "Continue from where you left off.")
# These are worth keeping, but another agent, a hook or a timer said them.
RELAYED_OPENINGS = (
    *("<teammate-message", "<agent-message", "<cross-session-message", "<channel source=", "<scheduled-task"),
    *("Another Claude session sent a message", "This session is being continued from a previous conversation"),
)
HOOK_OUTPUT = re.compile(r"[\w:]{1,60} hook (?:feedback|blocking error)\b|Operation stopped by hook")
REASON_FOR_REJECTION = re.compile(
    r"(?:the user said|following reason for the rejection):(?!\s*The user (?:wants to clarify|has indicated))"
)
AFTER_A_REASON = "\n\nNote: The user's next message may contain"
EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
SCRIPTED_ENTRYPOINTS = ("sdk", "mcp", "claude-code-github-action")
LINES_WITHOUT_A_MESSAGE = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")


class ClaudeCode(Reader):
    harness = "claude-code"
    bookkeeping = ("subagents/workflows/*/journal.jsonl", "agent-*.meta.json")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._warm_ups: set[str] = set()
        self._lone_replies: dict[str, list[dict[str, Any]]] = {}
        self._summaries: dict[str, str] = {}
        self._last_uuid: str | None = None
        self._has_looked_for_a_task = False

    @staticmethod
    def usual_places() -> Iterable[Path]:
        return [claude_folder() / "projects"]

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"type": str(), "sessionId": str(), "uuid": str()} | {"type": "summary", "leafUuid": str()}:
                return True
            case {"type": str(), "sessionId": str()} if not item.keys() & {"message", "content", "role"}:
                return True  # A session can end with nothing but bookkeeping.
        return isinstance(item, dict) and item.get("type") in LINES_WITHOUT_A_MESSAGE

    def read(self, item: Any) -> Iterator[Record]:
        match item["type"]:
            case "user" | "assistant":
                for line in self._unless_a_warm_up(item):
                    self._move_to(line)
                    yield from self._task_as_title()
                    yield from self._message(line)
            case "attachment" if item["attachment"].get("commandMode") == "prompt":
                self._move_to(item)
                queued = item["attachment"]
                yield from (_as_typed(record, queued) for record in from_blocks("user", queued["prompt"]))
            case "system" if item.get("subtype") == "away_summary":
                self._move_to(item)
                yield said("system", item["content"])
            case "ai-title":
                self.session = Session(str(item["sessionId"]))
                yield titled(item.get("aiTitle"), "agent")
            case "custom-title":
                self.session = Session(str(item["sessionId"]))
                yield titled(item.get("customTitle"), "user")
            case "pr-link":
                self.session, self.time = Session(str(item["sessionId"])), item.get("timestamp", self.time)
                yield {"kind": "meta", "pull_request": str(item["prUrl"])}
            case "summary":
                self._summaries[item["leafUuid"]] = item["summary"]
            case str(kind) if kind.startswith("api-request"):  # It repeats messages, as they were sent to the model.
                return
            case unknown if isinstance(item.get("message"), dict):  # Other kinds of line are bookkeeping.
                raise ValueError(unknown)
        # A summary is often of another file's session. It is this one's title only if it ends at a line of this file.
        self._last_uuid = item.get("uuid", self._last_uuid)
        if self._last_uuid in self._summaries:
            yield titled(self._summaries.pop(self._last_uuid), "agent")

    def _move_to(self, line: dict[str, Any]) -> None:
        session = Session(str(line["sessionId"]))
        self.session = session.subagent(line.get("agentId", "inline")) if line.get("isSidechain") else session
        self.time, self.folder, self.branch = line.get("timestamp"), line.get("cwd"), line.get("gitBranch")
        # Whoever began the session counts. Some apps are built on the SDK, and mark what a person typed into them.
        if self.is_automated is None and (entrypoint := line.get("entrypoint")):
            self.is_automated = str(entrypoint).startswith(SCRIPTED_ENTRYPOINTS) and _origin(line) != "human"

    def _task_as_title(self) -> Iterator[Record]:
        if self._has_looked_for_a_task or not self.session.parent:
            return
        self._has_looked_for_a_task = True
        # Older versions name none, and the subagent's prompt then tells what its task was.
        yield titled(sidecar(self.path.with_suffix(".meta.json")).get("description"), "agent")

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
                yield from _result_and_reason(record, self.path)
            else:
                yield _as_typed(record, line)


def _origin(line: dict[str, Any]) -> str | None:
    """Return who a message in the user's role is from, in the versions that say so."""
    match line:
        case {"origin": {"kind": str(kind)} | str(kind)} | {"promptSource": "system" as kind}:
            return kind
    return None


def _as_typed(record: Record, line: dict[str, Any]) -> Record:
    """Reduce a message in the user's role to what the user typed."""
    if record["kind"] != "user_text":
        return record
    # A notification goes on after its closing tag.
    is_notification = record["text"].lstrip().startswith("<task-notification>")
    text = without_elements(record["text"], *INJECTED).strip()
    if is_notification or line.get("isMeta") or text.startswith(INJECTED_OPENINGS) or text in INJECTED_MESSAGES:
        text = ""
    elif text.startswith("[Request interrupted"):
        text = text.partition("]")[2]
    elif text.startswith("<command-"):
        arguments = inside(text, "command-args")
        text = arguments and f"{inside(text, 'command-name')} {arguments}"
    elif text.startswith("<user-memory-input>"):
        text = inside(text, "user-memory-input")
    is_relayed = _origin(line) not in (None, "human") or text.startswith(RELAYED_OPENINGS) or HOOK_OUTPUT.match(text)
    return said("system" if is_relayed else "user", text)


def _result_and_reason(record: Record, transcript: Path) -> Iterator[Record]:
    # Only at the start of a line: a source file that was read may mention the tag.
    text = without("\n" + record["tool_result"], "\n<system-reminder>", "</system-reminder>").removeprefix("\n")
    # A tool that ran may print the same words, and must not get to speak as the user.
    is_rejection = record["is_error"] and text.startswith("The user doesn't want to")
    result, *reason = REASON_FOR_REJECTION.split(text, maxsplit=1) if is_rejection else [text]
    exit_code = number_in(EXIT_CODE.match(text)) if record["is_error"] else None
    result = whole_output(result, transcript)
    yield tool_result(result, record["tool_use_id"], is_error=record["is_error"], exit_code=exit_code)
    if reason:
        yield said("user", reason[0].partition(AFTER_A_REASON)[0])
