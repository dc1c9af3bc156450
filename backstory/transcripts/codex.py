"""Codex CLI: a header, then the model's items, bare in the old layout and wrapped in the current one."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from backstory.transcripts.records import (
    Reader,
    Record,
    Session,
    inside,
    said,
    text_of,
    tool_call,
    tool_result,
    without_elements,
)

INJECTED = (
    *("environment_context", "user_instructions", "turn_aborted", "user_shell_command"),
    *("skill", "subagent_notification", "recommended_plugins"),
)
INJECTED_OPENINGS = ("# AGENTS.md instructions", "<image", "</image>", "<hook_prompt")
RECAP_OPENING = "Another language model started to solve this problem"
IDE_REQUEST = "## My request for Codex:"
FAILURE = re.compile(
    r"^(?:Process exited with code|Exit code:) -?[1-9]"
    r"|\A(?:failed in sandbox|execution error|Script failed|apply_patch verification failed)",
    re.MULTILINE,
)


class Codex(Reader):
    harness = "codex"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.session = Session(path.name.partition(".")[0][-36:])  # The name ends in the id, should the header be lost.
        self._has_header = False
        self._forked_at = 0
        self._inherited_turn_time: float | None = None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"type": "session_meta" | "response_item" | "turn_context" | "event_msg", "payload": dict()}:
                return True
            case {"id": str(), "timestamp": str(), "instructions": _} | {"record_type": "state"}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        self.time = self._inherited_turn_time or item.get("timestamp", self.time)
        match item:
            case {"type": "response_item", "payload": payload}:
                yield from self._model_item(payload)
            case {"type": "session_meta", "payload": header} | ({"instructions": _} as header):
                self._read_header(header)
            case {"type": "turn_context", "payload": {"cwd": folder}}:
                self.folder = folder
            case {"type": "event_msg", "payload": {"type": "task_started", "started_at": int(started)}}:
                # A fork copies its parent's turns under new timestamps. Only this field keeps when they were said.
                self._inherited_turn_time = started if started < self._forked_at else None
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
        self.folder, self.remote = header.get("cwd"), (header.get("git") or {}).get("repository_url")
        if header.get("forked_from_id"):
            self._forked_at = int(datetime.fromisoformat(header["timestamp"]).timestamp())

    def _model_item(self, item: dict[str, Any]) -> Iterator[Record]:
        match item["type"] if "record_type" not in item else None:
            case "message" if item["role"] == "assistant":
                yield said("assistant", item["content"])
            case "message" if item["role"] == "user":
                content = item["content"]
                text = text_of(
                    [self._as_typed(text_of(part)) for part in content] if isinstance(content, list) else content
                )
                yield said("system" if text.startswith(RECAP_OPENING) else "user", text)
            case "function_call" | "custom_tool_call":
                name = "__".join(part.strip("_") for part in (item.get("namespace"), item["name"]) if part)
                yield tool_call(name, item.get("arguments", item.get("input")), item.get("call_id"))
            case "local_shell_call" | "web_search_call" as kind:
                yield tool_call(kind.removesuffix("_call"), item.get("action"), item.get("call_id", item.get("id")))
            case "function_call_output" | "custom_tool_call_output":
                output, failed = _outcome(item["output"])
                yield tool_result(output, item.get("call_id"), is_error=failed)

    def _as_typed(self, text: str) -> str:
        if text.startswith("<environment_context>"):
            self.folder = inside(text, "cwd") or self.folder
        if text.startswith(INJECTED_OPENINGS):
            return ""
        if text.startswith("# ") and IDE_REQUEST in text:
            return text.partition(IDE_REQUEST)[2]
        return without_elements(text, *INJECTED) if text.startswith("<") else text


def _outcome(output: Any) -> tuple[str, bool]:
    """Take a tool's output out of its envelope, and say whether the tool failed."""
    text = text_of(output.get("content") if isinstance(output, dict) else output)
    if text.startswith('{"output":'):
        try:
            envelope = json.loads(text)
            return text_of(envelope["output"]), bool(envelope["metadata"]["exit_code"])
        except (ValueError, KeyError, TypeError):
            return text, False
    head, divider, body = text.partition("\nOutput:\n")
    if divider and head.startswith(("Chunk ID:", "Command:", "Exit code:", "Wall time", "Script ")):
        return body, bool(FAILURE.search(head))
    return text, bool(FAILURE.match(text))
