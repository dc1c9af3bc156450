"""Reads a session's records in order, and yields its actions. Producers vary, so no field's type is taken on trust."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from service.actions import git, kinds, reports
from service.actions.edits import Edit, edits_by_step, edits_by_tool
from service.actions.paths import resolved
from service.actions.shell import steps_of, unquoted
from service.foundation.content import Json, lines_of, storable

MOST_AWAITED = 40
MOST_WORKTREES = 40
LONGEST_PATH = 500
KEPT_OUTPUT_CHARS = 8000  # of a command that is still running

RUNS_COMMANDS = re.compile(r"bash|shell|exec|command|terminal|powershell", re.IGNORECASE)
_DELEGATES = ("task", "agent", "spawn_agent")
_ONLY_READ = ("Explore", "Plan")  # kinds of subagent
_REFUSED = (
    *("The user doesn't want to", "The user rejected permission", "The user denied this operation"),
    *("[Operation Cancelled]", "[Request interrupted"),
    *("<tool_use_error>Sibling tool call errored", "<tool_use_error>Cancelled"),
)
_FOLDER_FIELDS = ("workdir", "cwd", "dir_path", "working_directory")
_IN_BACKGROUND = "Command running in background"
_TASK_NUMBER = re.compile(r"#(\d+)")
_CLOSED = ("completed", "cancelled", "deleted")


@dataclass
class ActionReader:
    """Its fields are plain JSON and of bounded size, so it can be stored and go on later at the same cost."""

    folder: str | None = None
    first_folder: str | None = None
    branch: str | None = None
    worktrees: list[str] = field(default_factory=list)
    awaited: dict[str, Json] = field(default_factory=dict)  # calls without a result yet, by their ids
    running: dict[str, Json] = field(default_factory=dict)  # commands that outlived their call, by process
    applied_a_patch: bool = False  # from a file, so only the next answer can say what it changed

    def read(self, sequence: int, at: datetime | None, record: Json) -> Iterator[kinds.Action]:
        if folder := _text(record, "cwd")[:LONGEST_PATH]:
            self.folder = resolved(folder, None)
            self.first_folder = self.first_folder or self.folder
        if (branch := _text(record, "branch")[:LONGEST_PATH]) not in ("", "HEAD"):
            self.branch = branch
        if url := _text(record, "pull_request"):
            yield kinds.OpenedPullRequest(sequence=sequence, at=at, url=url[:LONGEST_PATH])
        match record.get("kind"):
            case "user_text" if text := _words(record.get("text")):
                yield kinds.Asked(sequence=sequence, at=at, text=text, speaker=_text(record, "speaker"))
            case "assistant_text" | "turn_complete" if text := _words(record.get("text")):
                yield kinds.Answered(sequence=sequence, at=at, text=text)
                if self.applied_a_patch:
                    self.applied_a_patch = False
                    yield from self._hearsay(reports.files_named(text), {"sequence": sequence, "at": at})
            case "tool_call":
                yield from self._call(sequence, at, record)
            case "tool_result" if call := self.awaited.pop(str(record.get("tool_use_id"))[:200], None):
                yield from self._result(call, sequence, at, record)

    def unconfirmed_paths(self) -> list[str]:
        """The files of edits that have no result yet."""
        return [
            resolved(edit.path, call["folder"])
            for call in self.awaited.values()
            for edit in edits_by_tool(call["tool"], call["arguments"])
        ]

    def _call(self, sequence: int, at: datetime | None, record: Json) -> Iterator[kinds.Action]:
        tool, arguments = str(record.get("tool_name")), arguments_in(record.get("tool_input"))
        folder = next(filter(None, (_text(arguments, name) for name in _FOLDER_FIELDS)), "")
        call: Json = {
            "sequence": sequence,
            "at": at and at.isoformat(),
            "id": str(record.get("tool_use_id"))[:200],
            "tool": tool,
            "arguments": arguments,
            "folder": resolved(folder[:LONGEST_PATH], self.folder) if folder else self.folder,
        }
        _keep_latest(self.awaited, call["id"], call)
        if RUNS_COMMANDS.search(tool) and "commit" in (command := command_in(arguments)):
            for _, subject in git.commits_made(steps_of(command), "", failed=False):
                yield kinds.Committed(
                    sequence=sequence, at=at, sha=None, subject=subject, ended_at=at, is_certain=False
                )
        if tool.lower().endswith("planmode") and (plan := _text(arguments, "plan")):
            yield kinds.Planned(sequence=sequence, at=at, text=plan)
        for tasks in (arguments[name] for name in ("todos", "plan") if isinstance(arguments.get(name), list)):
            yield kinds.ListedTasks(sequence=sequence, at=at, open_tasks=list(filter(None, map(_open_task, tasks))))

    def _result(self, call: Json, sequence: int, at: datetime | None, record: Json) -> Iterator[kinds.Action]:
        output, failed = _words(record.get("tool_result")), bool(record.get("is_error"))
        if output.startswith(_REFUSED):
            return
        # A call that only collects more of a command's output stands for that command.
        call = self.running.pop(str(call["arguments"].get("session_id")), call)
        output = call.get("output", "") + output
        if record.get("process_id") is not None:
            so_far = call | {"output": output[-KEPT_OUTPUT_CHARS:] + "\n"}
            _keep_latest(self.running, str(record["process_id"])[:200], so_far)
            return
        tool, arguments = call["tool"], call["arguments"]
        when: Json = {"sequence": call["sequence"], "at": call["at"] and datetime.fromisoformat(call["at"])}
        outcome: Json = {"output": output, "failed": failed, "result_sequence": sequence, "ended_at": at}
        outcome |= {"call_id": call["id"], "tool": tool}
        if RUNS_COMMANDS.search(tool) and (command := command_in(arguments)):
            if not output.startswith(_IN_BACKGROUND):
                ran = kinds.Ran(**when, **outcome, command=command, folder=call["folder"])
                yield ran
                yield from self._effects(ran)
        elif tool.lower() in _DELEGATES:
            yield kinds.Delegated(**when, **outcome, task=_text(arguments, "description") or _text(arguments, "task"))
            for sha in git.hashes_in(output):
                yield kinds.Committed(**when, sha=sha, subject="", ended_at=at, is_certain=False)
            if not failed and arguments.get("subagent_type") not in _ONLY_READ:
                yield from self._hearsay(reports.files_said_to_be_changed(output), when)
        else:
            subject = next((value for value in arguments.values() if isinstance(value, str)), "")
            yield kinds.Used(**when, **outcome, subject=subject[:LONGEST_PATH])
            if not failed:
                yield from (_changed(edit, call["folder"], when) for edit in edits_by_tool(tool, arguments))
                yield from _kept_task(tool, arguments, output, when)

    def _hearsay(self, paths: list[str], when: Json) -> Iterator[kinds.Changed]:
        for path in paths:
            yield kinds.Changed(
                **when, path=resolved(path[:LONGEST_PATH], self.first_folder), added=[], is_hearsay=True
            )

    def _effects(self, ran: kinds.Ran) -> Iterator[kinds.Action]:
        when: Json = {"sequence": ran.sequence, "at": ran.at}
        steps, folder = steps_of(ran.command), ran.folder
        for step in () if ran.failed else steps:
            if step.words[0] == "cd" and step.words[1:]:
                folder = resolved(unquoted(step.words[1]), folder)
            added = [resolved(path, folder)[:LONGEST_PATH] for path in git.worktrees_added(step)]
            self.worktrees = [*self.worktrees, *added][-MOST_WORKTREES:]
            self.applied_a_patch |= git.applies_a_patch(step)
            yield from (_changed(edit, folder, when) for edit in edits_by_step(step))
        for sha, subject in git.commits_made(steps, ran.output, failed=ran.failed):
            yield kinds.Committed(**when, sha=sha, subject=subject, ended_at=ran.ended_at)
        yield from (kinds.OpenedPullRequest(**when, url=url) for url in git.pull_requests_opened(steps, ran.output))
        if "git" in ran.command:
            self.branch = git.branch_switched_to(ran.output) or self.branch


def _changed(edit: Edit, folder: str | None, when: Json) -> kinds.Changed:
    return kinds.Changed(**when, path=resolved(edit.path[:LONGEST_PATH], folder), added=edit.added)


def _kept_task(tool: str, arguments: Json, output: str, when: Json) -> Iterator[kinds.KeptTask]:
    if tool in ("TaskCreate", "TaskUpdate"):
        number = _TASK_NUMBER.search(output)
        task_id = str(arguments.get("taskId") or (number[1] if number else when["sequence"]))[:100]
        text, is_open = _text(arguments, "subject") or None, arguments.get("status") not in _CLOSED
        yield kinds.KeptTask(**when, task_id=task_id, text=text, is_open=is_open)


def _open_task(task: Any) -> str:
    if not isinstance(task, dict) or task.get("status") in _CLOSED:
        return ""
    return _text(task, "content") or _text(task, "step") or _text(task, "description")


def command_in(arguments: Json) -> str:
    match arguments.get("command") or arguments.get("cmd") or arguments.get("input"):
        case str(command) | [str(), "-c" | "-lc" | "-Command", str(command)]:
            return command.strip()
        case ["apply_patch", str(patch)]:
            return f"apply_patch <<PATCH\n{patch}\nPATCH"
        case list(words):
            return " ".join(map(str, words)).strip()
    return ""


def arguments_in(given: Any) -> Json:
    """A tool's input may be an object, an object as JSON text, or plain text."""
    if isinstance(given, str) and given.startswith("{"):
        with suppress(ValueError, RecursionError):
            given = storable(json.loads(given))
    return given if isinstance(given, dict) else {"input": given}


def _keep_latest(calls: dict[str, Json], key: str, call: Json) -> None:
    calls[key] = call
    if len(calls) > MOST_AWAITED:
        del calls[next(iter(calls))]


def _text(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def _words(value: Any) -> str:
    return (value if isinstance(value, str) else "\n".join(lines_of(value))).strip()
