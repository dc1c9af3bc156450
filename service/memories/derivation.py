"""Derives a session's working memory from its records, by rule."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from service.catalog import Db
from service.foundation.content import Json, lines_of, shortened
from service.sessions.records import SOURCE_ORDER

MESSAGE_CHARS, ITEM_CHARS = 600, 200
MOST_FILES, MOST_TODOS, MOST_ERRORS = 20, 15, 3

_WRITES_A_FILE = re.compile("edit|write(?!_?(todo|stdin|bash))|create|replace", re.IGNORECASE)
_PATH_FIELDS = ("file_path", "notebook_path", "path")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_TODO_LISTS, _TODO_TEXTS = ("todos", "plan"), ("content", "step", "description")

# A rewritten transcript is a new generation, so the latest one is the session as it stands.
_RECORDS = f"""
SELECT record, said_at FROM events
WHERE source_id = (SELECT id FROM sources WHERE session_id = %(id)s ORDER BY {SOURCE_ORDER} DESC LIMIT 1)
    AND kind IN ('user_text', 'assistant_text', 'turn_complete', 'tool_call', 'tool_result')
ORDER BY sequence
"""


class Derived(NamedTuple):
    state: Json
    as_of: datetime | None


class Call(NamedTuple):
    tool: str
    files: list[str]


def derive_working_memory(db: Db, session_id: int) -> Derived | None:
    progress, as_of = Progress(), None
    for event in db.stream(_RECORDS, id=session_id):
        progress.follow(json.loads(event["record"]))
        as_of = event["said_at"] or as_of
    return Derived(state, as_of) if (state := progress.state()) else None


class Progress:
    """Follows a session's records in order."""

    def __init__(self) -> None:
        self._goal = self._request = self._answer = ""
        self._todos: list[str] = []
        self._files: list[str] = []
        self._awaited: dict[str, Call] = {}
        # By tool. An error counts as resolved once that tool has worked again.
        self._errors: dict[str, str] = {}

    def follow(self, record: Json) -> None:
        match record["kind"]:
            case "user_text" if text := shortened(record.get("text"), MESSAGE_CHARS):
                self._goal, self._request, self._answer = self._goal or text, text, ""
            case "assistant_text" | "turn_complete":
                self._answer = shortened(record.get("text"), MESSAGE_CHARS) or self._answer
            case "tool_call":
                self._follow_call(record)
            case "tool_result":
                self._follow_result(record)

    def state(self) -> Json:
        unanswered = [path for call in self._awaited.values() for path in call.files]
        state = {
            "goal": self._goal,
            "last_request": self._request,
            "last_answer": self._answer,
            "files_changed": list(dict.fromkeys(reversed(self._files + unanswered)))[:MOST_FILES][::-1],
            "open_todos": self._todos[:MOST_TODOS],
            "unresolved_errors": list(self._errors.values())[-MOST_ERRORS:],
        }
        return {name: value for name, value in state.items() if value}

    def _follow_call(self, record: Json) -> None:
        tool, given = str(record.get("tool_name")), record.get("tool_input")
        if isinstance(given, str):
            with suppress(ValueError, RecursionError):
                given = json.loads(given)
        arguments = given if isinstance(given, dict) else {}
        files = _PATCHED_FILE.findall("\n".join(lines_of(given)))
        if _WRITES_A_FILE.search(tool):
            files += [arguments[name] for name in _PATH_FIELDS if isinstance(arguments.get(name), str)]
        self._awaited[str(record.get("tool_use_id"))] = Call(tool, [shortened(path, ITEM_CHARS) for path in files])
        for todos in (arguments[name] for name in _TODO_LISTS if isinstance(arguments.get(name), list)):
            self._todos = [text for todo in todos if (text := _open_todo(todo))]

    def _follow_result(self, record: Json) -> None:
        call = self._awaited.pop(str(record.get("tool_use_id")), Call("tool", []))
        self._errors.pop(call.tool, None)
        if record.get("is_error"):
            self._errors[call.tool] = f"{call.tool}: {shortened(record.get('tool_result'), ITEM_CHARS)}"
        else:
            self._files += call.files


def _open_todo(todo: Any) -> str:
    if not isinstance(todo, dict) or todo.get("status") in ("completed", "cancelled"):
        return ""
    return shortened(next((todo[name] for name in _TODO_TEXTS if name in todo), None), ITEM_CHARS)
