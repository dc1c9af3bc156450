"""Cline: a document for each session, or in its older layout an array of messages with the tool calls in their text."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result, without_elements
from backstory.transcripts.databases import loaded
from backstory.transcripts.locations import desktop_apps_folder, folder_from
from backstory.transcripts.records import Reader, Session, inside, number_in, sidecar, titled

OLD_TASKS = "tasks/*/api_conversation_history.json"
EXTENSION = "User/globalStorage/saoudrizwan.claude-dev"
INJECTED = (
    *("environment_details", "mode_notice", "file_content", "folder_content"),
    *("explicit_instructions", "user_command"),  # what a slash command stands for
)
INJECTED_OPENINGS = (
    "[TASK RESUMPTION]",
    "[SYSTEM]",
    "The user approved switching to act mode",
    "Warning: this is a legacy",
)
# Through these tools the model speaks to the user, and each has one argument for its words.
SPEAKING = {
    "attempt_completion": "result",
    "submit_and_exit": "summary",
    "plan_mode_respond": "response",
    "act_mode_respond": "response",
    "ask_followup_question": "question",
    "ask_question": "question",
}
TOOLS_IN_TEXT = (
    *SPEAKING,
    *("execute_command", "read_file", "write_to_file", "replace_in_file", "search_files", "list_files", "web_fetch"),
    *("list_code_definition_names", "browser_action", "use_mcp_tool", "access_mcp_resource", "new_task"),
)
ARGUMENTS_IN_TEXT = (
    *("command", "path", "content", "diff", "regex", "url", "action", "server_name", "tool_name", "arguments", "uri"),
    *("context", "task_progress", *SPEAKING.values()),
)
CALL_IN_TEXT = re.compile(rf"^<({'|'.join(TOOLS_IN_TEXT)})>", re.MULTILINE)
RESULT_IN_TEXT = re.compile(r"\[\w{1,60}\b.*?\] Result:(?:\n|\Z)", re.DOTALL)
PROMPT = re.compile(r'<user_input(?: mode="\w{0,20}")?>')
WORDS_OF_THE_USER = re.compile(r"<(task|feedback|answer|user_message)>")
# In the older layout a tool's output is plain text too, and may hold the same tags.
OPENINGS_THAT_QUOTE = (
    *("<task>", "<user_message>", "[TASK RESUMPTION]", "The user ", "You seem to be having trouble"),
    *("New instructions for task", "New message to respond to"),
)
DENIED = "The user denied this operation"
FAILED = (DENIED, "The tool execution failed")
EXIT_CODE = re.compile(r"\[?Command (?:exited with|failed with exit) code (-?\d{1,10})")
FOLDER = re.compile(r"^# Current Working Directory \((.{1,1000})\) Files", re.MULTILINE)
REPLACEMENT_MARKS = re.compile(r"^(?:[-<]{3,} SEARCH>?|={3,}|[+>]{3,} REPLACE>?)$", re.MULTILINE)
STEP = re.compile(r"^ *- \[([ xX])\] (.+)", re.MULTILINE)


class Cline(Reader):
    harness = "cline"
    bookkeeping = ("*.compaction.json", "tasks/*/ui_messages.json", "tasks/*/context_history.json")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # An old task is named after the time at which it began.
        self.session = Session(path.parent.name)
        self.time = path.parent.name if path.parent.name.isdecimal() else None
        self._is_old = True
        self._calls = 0
        self._awaited: dict[str, str] = {}  # the tools of the calls that have no result yet, by their ids

    @staticmethod
    def usual_places() -> Iterable[Path]:
        data = folder_from("CLINE_DATA_DIR", folder_from("CLINE_DIR", Path.home() / ".cline") / "data")
        sessions = folder_from("CLINE_SESSION_DATA_DIR", data / "sessions")
        in_editors = [*desktop_apps_folder().glob(f"*/{EXTENSION}"), Path.home() / ".vscode-server/data" / EXTENSION]
        tasks = (task for home in [data, *sorted(in_editors)] for task in sorted(home.glob(OLD_TASKS)))
        # A task that was resumed in a later version has become a session.
        not_resumed = (task for task in tasks if not (sessions / task.parent.name).exists())
        return [*sorted(sessions.glob("*/*.messages.json")), *not_resumed]

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"sessionId": str(), "agent": str(), "messages": list()}:
                return True
            case {"role": "user", "content": [{"text": str(first)}, *rest]} if first.startswith("<task>"):
                return "<environment_details>" in first + text_of(rest)
        return False

    def read(self, item: Any) -> Iterator[Record]:
        if "messages" not in item:
            yield from self._message(item)
            return
        # Subagents' files lie in the folder of the session that started them, and share its manifest.
        lead, is_lead = self.path.parent.name, item["agent"] == "lead"
        manifest = sidecar(self.path.with_name(f"{lead}.json"))
        parent = None if is_lead else str((item.get("origin") or {}).get("parentThreadId") or lead)
        self.session, self._is_old = Session(str(item["sessionId"]), parent), False
        self.folder, self.time = manifest.get("cwd"), manifest.get("started_at")
        self.is_automated = is_lead and manifest.get("interactive") is False
        if is_lead:
            yield titled((manifest.get("metadata") or {}).get("title"), "agent")
        for number, message in enumerate(item["messages"], 1):
            with self.reporting(f"message {number}"):
                yield from self._message(message)

    def _message(self, message: dict[str, Any]) -> Iterator[Record]:
        self.time, content, about = message.get("ts") or self.time, message["content"], message.get("metadata") or {}
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        if about.get("kind") == "compaction_summary":
            yield said("system", content)
        elif message["role"] == "assistant":
            self._awaited.clear()
            for block in blocks:
                yield from self._reply(block)
        else:
            if not self.folder and (folder := FOLDER.search(text_of(content))):
                self.folder = folder[1]
            is_injected = about.get("userRunSpan") == 0 or about.get("displayRole", "user") != "user"
            for block in self._with_results_as_blocks(blocks):
                if block["type"] == "tool_result":
                    yield from self._results(block)
                elif block["type"] == "text" and not is_injected:
                    yield said("user", self._as_typed(block["text"]))

    def _reply(self, block: dict[str, Any]) -> Iterator[Record]:
        if block["type"] == "tool_use":
            yield from self._calls_of(block["name"], block.get("input"), str(block["id"]))
            return
        text = without_elements(text_of(block), "thinking")
        call = CALL_IN_TEXT.search(text)  # The older layout allows one, which ends the message.
        call = call if call and f"</{call[1]}>" in text else None
        yield said("assistant", text[: call.start()] if call else text)
        if call:
            self._calls += 1
            body = text[call.end() :]
            arguments = {name: _element(body, name) for name in ARGUMENTS_IN_TEXT if f"<{name}>" in body}
            yield from self._calls_of(call[1], arguments, f"call-{self._calls}")

    def _calls_of(self, tool: str, arguments: Any, call_id: str) -> Iterator[Record]:
        self._awaited[call_id] = tool
        match tool, arguments:
            case _, {**given} if tool in SPEAKING:
                yield said("assistant", given.get(SPEAKING[tool]))
                if "task_progress" in given:
                    yield tool_call(tool, _in_common_terms({"task_progress": given["task_progress"]}), call_id)
            case "run_commands", {"commands": list(commands)} | list(commands):
                # Each has a result of its own, and one may fail while the others work.
                for number, command in enumerate(commands):
                    words = [command["command"], *command.get("args", ())] if isinstance(command, dict) else [command]
                    yield tool_call(tool, {"command": " ".join(words)}, f"{call_id}:{number}" if number else call_id)
            case "use_mcp_tool", {"server_name": server, "tool_name": name}:
                yield tool_call(f"mcp__{server}__{name}", arguments.get("arguments"), call_id)
            case _:
                yield tool_call(
                    tool, _in_common_terms(arguments) if isinstance(arguments, dict) else arguments, call_id
                )

    def _with_results_as_blocks(self, blocks: list[Any]) -> list[Any]:
        """The result of a call that was made in text opens the next message: a heading, and then the output."""
        heading = RESULT_IN_TEXT.match(blocks[0].get("text", "")) if blocks and self._awaited else None
        if not heading:
            return blocks
        output, rest = heading.string[heading.end() :], blocks[1:]
        if not output and rest:
            output, *rest = rest
        return [{"type": "tool_result", "tool_use_id": next(iter(self._awaited)), "content": text_of(output)}, *rest]

    def _results(self, block: dict[str, Any]) -> Iterator[Record]:
        call_id, content = str(block["tool_use_id"]), block.get("content")
        tool = self._awaited.pop(call_id, None)
        if outcomes := _outcomes(content):
            if tool != "run_commands":
                outcomes = [(text_of([output for output, _ in outcomes]), any(failed for _, failed in outcomes))]
        else:
            output = text_of(content)
            output = output[heading.end() :] if (heading := RESULT_IN_TEXT.match(output)) else output
            # Any other tool's output may hold the same tags, and must not get to speak as the user.
            if tool in SPEAKING:
                yield said("user", output if tool == "ask_question" else _words_of_the_user(output))
                return
            if output.startswith(DENIED):
                yield tool_result(f"{DENIED}.", call_id, is_error=True)
                yield said("user", _words_of_the_user(output))
                return
            outcomes = [(output, bool(block.get("is_error")) or output.startswith(FAILED))]
        for number, (output, failed) in enumerate(outcomes):
            exit_code = number_in(EXIT_CODE.match(output)) if tool in ("run_commands", "execute_command") else None
            answered = f"{call_id}:{number}" if number else call_id
            yield tool_result(output, answered, is_error=failed, exit_code=exit_code)

    def _as_typed(self, text: str) -> str:
        text = without_elements(text, *INJECTED).strip()
        if prompt := PROMPT.match(text):
            words = text[prompt.end() :].rpartition("</user_input>")[0]
            return "" if words.startswith(INJECTED_OPENINGS) else words
        if self._is_old or text.startswith(("<task>", *INJECTED_OPENINGS)):
            return _words_of_the_user(text) if text.startswith(OPENINGS_THAT_QUOTE) else ""
        return text


def _words_of_the_user(text: str) -> str:
    return inside(text, tag[1]) if (tag := WORDS_OF_THE_USER.search(text)) else ""


def _element(text: str, tag: str) -> str:
    """Up to the last closing tag, since a file that is being written may have the same tag in it."""
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip("\n")


def _outcomes(content: Any) -> list[tuple[str, bool]]:
    """The built-in tools answer with an object for each thing that was asked of them, at times as JSON text."""
    answer = loaded(content) if isinstance(content, str) and content.startswith(('{"query"', '[{"query"')) else content
    return [
        (text_of(each.get("result") or each.get("error")), not each["success"])
        for each in (answer if isinstance(answer, list) else [answer])
        if isinstance(each, dict) and "success" in each
    ]


def _in_common_terms(arguments: dict[str, Any]) -> dict[str, Any]:
    """Cline has notations of its own for edits and for its list of tasks."""
    arguments = dict(arguments)
    if isinstance(diff := arguments.get("diff"), str) and (pieces := REPLACEMENT_MARKS.split(diff))[2:]:
        pairs = zip(pieces[1::3], pieces[2::3], strict=False)
        arguments["edits"] = [{"old_text": old.strip("\n"), "new_text": new.strip("\n")} for old, new in pairs]
        del arguments["diff"]
    if steps := STEP.findall(text_of(arguments.pop("task_progress", None))):
        arguments["todos"] = [
            {"content": step, "status": "pending" if mark == " " else "completed"} for mark, step in steps
        ]
    return arguments
