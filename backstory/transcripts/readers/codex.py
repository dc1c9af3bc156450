"""Codex CLI: a header, then the model's items, bare in the old layout and wrapped in the current one."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result, without_elements
from backstory.transcripts.locations import codex_folder
from backstory.transcripts.records import Reader, Session, fingerprint, inside, number_in
from backstory.transcripts.rollouts import earlier_rollouts

INJECTED = (
    *("environment_context", "user_instructions", "turn_aborted", "user_shell_command", "user_action", "hook_prompt"),
    *("skill", "subagent_notification", "recommended_plugins", "in-app-browser-context", "app-context"),
    *("skills_instructions", "apps_instructions", "plugins_instructions", "collaboration_mode", "multi_agent_mode"),
    *("realtime_conversation", "context_window", "context_window_guidance", "codex_internal_context", "goal_context"),
)
INJECTED_OPENINGS = (
    *("# AGENTS.md instructions", "<image>", "<image name=", "</image>", "<external_", "<permissions instructions>"),
    *("Warning: The maximum number of unified exec", "Warning: apply_patch was requested via"),
    "Warning: Your account was flagged for",
)
GOAL_OPENINGS = ("<codex_internal_context", "<goal_context")
RELAYED_OPENINGS = (
    *("Another language model started to solve this problem", "The following is the Codex agent history"),
    *("<codex_delegation>", "<heartbeat>"),
)
IDE_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
STILL_RUNNING = re.compile(r"^Process running with session ID (\d{1,10})$", re.MULTILINE)
FAILURE = re.compile(
    r"failed in sandbox|execution error|(?:Script|apply_patch verification|exec_command|write_stdin) failed"
    r"|(?:patch|exec command) rejected|aborted(?: by user|\Z)|failed to parse function arguments|unsupported call"
)


class Codex(Reader):
    harness = "codex"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.session = Session(path.name.partition(".")[0][-36:])  # The name ends in the id, should the header be lost.
        self._has_header = False
        self._forked_at = 0
        self._inherited_turn_time: float | None = None
        self._told_by: dict[bytes, set[str]] = {}
        self._goal = b""
        self._failed_calls: set[str] = set()

    @staticmethod
    def usual_places() -> Iterable[Path]:
        return [codex_folder() / "sessions", codex_folder() / "archived_sessions"]

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"type": "session_meta" | "response_item" | "turn_context" | "event_msg", "payload": dict()}:
                return True
            case {"id": str(), "timestamp": str(), "instructions": _} | {"record_type": "state"}:
                return True
        return False

    def earlier_files(self, first_item: Any) -> list[Path]:
        """They are read whole, reverted turns too, so that the session only ever grows."""
        header = first_item["payload"] if first_item.get("type") == "session_meta" else {}
        thread, base = str(header.get("id")), header.get("history_base") or {}
        # A fork has a base as well, but that is another thread, whose turns stay in its own session.
        if f"{thread}_" not in self.path.name and base.get("thread_id") != thread:
            return []
        files = earlier_rollouts(self.path, thread)
        if base and not files:
            self.problems.append(" continues a file that is missing, so the session's earlier turns are not read")
        return files

    def read(self, item: Any) -> Iterator[Record]:
        self.time = self._inherited_turn_time or item.get("timestamp", self.time)
        match item:
            case {"type": "response_item", "payload": payload}:
                yield from self._model_item(payload)
            case {"type": "session_meta", "payload": header} | ({"instructions": _} as header):
                self._read_header(header)
            case {"type": "turn_context", "payload": {"cwd": folder}}:
                self.folder = folder
            case {"type": "event_msg", "payload": event}:
                yield from self._event(event)
            case {"type": "compacted", "payload": {"message": recap}}:
                yield said("system", recap)
            case _:
                yield from self._model_item(item)

    def _read_header(self, header: dict[str, Any]) -> None:
        if self._has_header:  # A fork repeats its parent's header after its own.
            return
        self._has_header = True
        match header:
            case {"parent_thread_id": str(parent)} | {
                "source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}
            }:
                self.session = Session(str(header["id"]), parent)
            case _:
                self.session = Session(str(header["id"]))
        git = header.get("git") or {}
        self.folder, self.remote, self.branch = header.get("cwd"), git.get("repository_url"), git.get("branch")
        match header:
            case {"source": "exec"} | {"originator": "codex_exec" | "codex_sdk_ts"} | {"thread_source": "automation"}:
                self.is_automated = True
            case {"source": {"subagent": _} | {"internal": _}}:  # Without a parent, it is a chore of Codex's own.
                self.is_automated = not self.session.parent
        if header.get("forked_from_id"):
            self._forked_at = int(datetime.fromisoformat(header["timestamp"]).timestamp())

    def _event(self, event: dict[str, Any]) -> Iterator[Record]:
        match event:
            case {"type": "task_started"}:
                self._told_by.clear()
                # A fork copies its parent's turns under new timestamps. Only this field keeps when they were said.
                started = event.get("started_at")
                self._inherited_turn_time = started if isinstance(started, int) and started < self._forked_at else None
            case {"type": "user_message", "message": text} | {"item": {"type": "UserMessage", "content": text}}:
                yield from self._once(self._from_the_user(text, []), event["type"])
            case {"type": "agent_message", "message": text} | {"item": {"type": "AgentMessage", "content": text}}:
                yield from self._once(_reply(text), event["type"])
            case (
                {"call_id": str(call_id), "result": {"Err": _} | {"Ok": {"isError": True}}}
                | {"call_id": str(call_id), "success": False}
                | {"item": {"id": str(call_id), "status": "failed" | "declined"}}
            ):
                self._failed_calls.add(call_id)  # The output that follows does not always say so.

    def _once(self, message: Record, kind_of_line: str) -> Iterator[Record]:
        """A message is logged for the model, for the screen, or for both in either order. The first one counts."""
        mark = fingerprint([message["kind"] == "assistant_text", "".join(message["text"].split())])
        kinds = self._told_by.get(mark)
        if kinds and kind_of_line not in kinds:
            kinds.add(kind_of_line)
        else:
            self._told_by[mark] = {kind_of_line}
            yield message

    def _model_item(self, item: dict[str, Any]) -> Iterator[Record]:
        match item["type"] if "record_type" not in item else None:
            case "message" if item["role"] == "assistant":
                yield from self._once(_reply(item["content"]), "message")
            case "message" if item["role"] == "user":
                metadata = item.get("internal_chat_message_metadata_passthrough") or {}
                kinds = metadata.get("content_item_kinds") or item.get("content_item_kinds") or []
                yield from self._new_goal(text_of(item["content"]))
                yield from self._once(self._from_the_user(item["content"], kinds), "message")
            case "function_call" | "custom_tool_call":
                name = "__".join(part.strip("_") for part in (item.get("namespace"), item["name"]) if part)
                yield tool_call(name, item.get("arguments", item.get("input")), item.get("call_id"))
            case "local_shell_call" | "web_search_call" as kind:
                yield tool_call(kind.removesuffix("_call"), item.get("action"), item.get("call_id", item.get("id")))
            case "function_call_output" | "custom_tool_call_output":
                call_id = item.get("call_id")
                yield _result(item["output"], call_id, has_failed=call_id in self._failed_calls)

    def _new_goal(self, text: str) -> Iterator[Record]:
        """Codex restates its goal at every turn. The model can set one too, so it does not count as the user's."""
        goal = text.startswith(GOAL_OPENINGS) and (inside(text, "objective") or inside(text, "untrusted_objective"))
        if goal and fingerprint(goal) != self._goal:
            self._goal = fingerprint(goal)
            yield said("system", goal)

    def _from_the_user(self, content: Any, kinds: list[str]) -> Record:
        """`kinds` says what each part of the content is, in the versions that have it."""
        parts = content if isinstance(content, list) else [content]
        if len(kinds) != len(parts):
            kinds = ["user.text" if not kinds or any(map(_may_be_typed, kinds)) else kinds[0]] * len(parts)
        texts = [self._as_typed(text_of(part).strip()) for part in parts]
        text = text_of([text for text, kind in zip(texts, kinds, strict=True) if _may_be_typed(kind)])
        return said("system" if text.startswith(RELAYED_OPENINGS) else "user", text)

    def _as_typed(self, text: str) -> str:
        if text.startswith("<environment_context>"):
            self.folder = inside(text, "cwd") or self.folder
        if text.startswith(INJECTED_OPENINGS):
            return ""
        if not text.startswith(("#", "<")):
            return text
        return IDE_REQUEST.split(without_elements(text, *INJECTED) if text[0] == "<" else text, maxsplit=1)[-1]


def _may_be_typed(kind: str) -> bool:
    return kind.startswith("user.") or kind == "unknown"


def _reply(content: Any) -> Record:
    return said("assistant", without_elements(text_of(content), "oai-mem-citation"))


def _result(output: Any, call_id: object, *, has_failed: bool) -> Record:
    """Take a tool's output out of its envelope, which says how the tool ended."""
    if isinstance(output, dict):
        output, has_failed = output.get("content"), has_failed or output.get("success") is False
    text = text_of(output)
    if text.startswith('{"output":'):
        with suppress(ValueError, KeyError, TypeError):
            envelope = json.loads(text)
            return tool_result(envelope["output"], call_id, exit_code=int(envelope["metadata"]["exit_code"]))
    has_failed = has_failed or bool(FAILURE.match(text))
    head, divider, body = text.partition("\nOutput:\n")
    if not (divider and head.startswith(("Chunk ID:", "Command:", "Exit code:", "Wall time", "Script ", "Process "))):
        return tool_result(text, call_id, is_error=has_failed)
    result = tool_result(body, call_id, is_error=has_failed, exit_code=number_in(EXIT_CODE.search(head)))
    process_id = number_in(STILL_RUNNING.search(head))
    return result if process_id is None else result | {"process_id": process_id}
