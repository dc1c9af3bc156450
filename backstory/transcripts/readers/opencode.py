"""OpenCode: one database of all sessions, or before 1.2 a file for each session, message and part.

Both are brought into the shape that `opencode export` prints, which is read too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, tool_call, tool_result
from backstory.transcripts.databases import Database, loaded, opened
from backstory.transcripts.locations import OPENCODE_POINTER, folder_from
from backstory.transcripts.records import Reader, Session, titled
from backstory.transcripts.source import Item

UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-")
USERS_OWN_COMMAND = "The following tool was executed by the user"
BEFORE_FEEDBACK = "The user rejected permission to use this specific tool call with the following feedback:"
# `opencode run` marks its sessions so, since nobody is there to answer.
NO_QUESTIONS = {"permission": "question", "pattern": "*", "action": "deny"}

_SESSIONS = "SELECT * FROM session WHERE ? IS NULL OR id = ? ORDER BY time_created, id"
_PARTS = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
_IN_A_LATER_LAYOUT = "SELECT 1 FROM session_message WHERE session_id = ? AND type = 'user' LIMIT 1"


class OpenCode(Reader):
    harness = "opencode"
    databases = ("opencode*.db",)
    bookkeeping = ("storage/message/*/*.json", "storage/part/*/*.json", "storage/session_diff/*.json")

    @staticmethod
    def usual_places() -> Iterable[Path]:
        # It is the same on every system. The old files were copied into the database, and left where they were.
        home = folder_from("XDG_DATA_HOME", Path.home() / ".local" / "share") / "opencode"
        databases = {*home.glob("opencode*.db"), home / folder_from("OPENCODE_DB", Path("opencode.db"))}
        return sorted(filter(Path.exists, databases)) or [home / "storage" / "session"]

    @staticmethod
    def stored_items(path: Path, tables: set[str]) -> Iterator[Item] | None:
        if path.suffix == OPENCODE_POINTER:
            return _session_named(path.stem)
        return _sessions_in(path) if tables >= {"session", "message", "part"} else None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item.get("info", item) if isinstance(item, dict) else None:
            case {"id": str(), "projectID": str(), "time": dict()}:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        info = item.get("info", item)
        self.session, self.folder = Session.of(info["id"], info.get("parentID")), info.get("directory")
        self.is_automated = not self.session.parent and NO_QUESTIONS in (info.get("permission") or ())
        self.time = None
        if not UNTITLED.match(title := info.get("title") or ""):
            yield titled(title, "agent")
        if item.get("is_in_a_later_layout"):
            self.problems.append(" is stored in a later layout of OpenCode's, which Backstory can't read yet")
        messages = item["messages"] if "info" in item else list(_messages_beside(self.path, info["id"]))
        last_reply = next((each for each in reversed(messages) if _role(each) == "assistant"), None)
        is_users_command = False
        for number, message in enumerate(messages, 1):
            with self.reporting(f"message {number}"):
                about, parts = message["info"], message["parts"]
                self.time = about["time"]["created"]
                if about["role"] == "user":
                    is_users_command = any(part.get("text") == USERS_OWN_COMMAND for part in parts)
                    yield said("user", [part for part in parts if _is_said(part)])
                    continue
                is_going_on = message is last_reply and not about["time"].get("completed")
                if not is_users_command or about.get("summary"):
                    yield from self._reply(about, parts, is_going_on=is_going_on)
                if is_going_on:  # A prompt that was queued meanwhile comes after the rest of this reply.
                    return

    def _reply(self, about: dict[str, Any], parts: list[Any], *, is_going_on: bool) -> Iterator[Record]:
        """Parts are changed in place until they are finished, so a reply that goes on is read only that far."""
        for part in parts:
            if is_going_on and not _is_finished(part):
                return
            times = part.get("state", part).get("time") or {}
            self.time = times.get("start") or self.time
            if _is_said(part):
                yield said("system" if about.get("summary") else "assistant", part)
            elif part["type"] == "tool":
                yield tool_call(part["tool"], part["state"].get("input"), part["callID"])
                if _is_finished(part):
                    self.time = times.get("end") or self.time
                    yield from _result_and_feedback(part["state"], part["callID"])
        if (error := about.get("error")) and error.get("name") != "MessageAbortedError":
            yield said("system", (error.get("data") or {}).get("message") or error.get("name"))


def _role(message: Any) -> object:
    match message:
        case {"info": {"role": role}}:
            return role
    return None


def _is_said(part: dict[str, Any]) -> bool:
    return part["type"] == "text" and not (part.get("synthetic") or part.get("ignored"))


def _is_finished(part: dict[str, Any]) -> bool:
    if part["type"] == "tool":
        return part["state"]["status"] in ("completed", "error")
    return part["type"] != "text" or "end" in (part.get("time") or {})


def _result_and_feedback(state: dict[str, Any], call_id: object) -> Iterator[Record]:
    if state["status"] == "completed":
        exit_code = (state.get("metadata") or {}).get("exit")
        yield tool_result(state.get("output"), call_id, exit_code=exit_code if type(exit_code) is int else None)
    elif (error := str(state.get("error")).removeprefix("Error: ")).startswith(BEFORE_FEEDBACK):
        yield tool_result(BEFORE_FEEDBACK, call_id, is_error=True)
        yield said("user", error.removeprefix(BEFORE_FEEDBACK))
    else:
        yield tool_result(error, call_id, is_error=True)


def _session_named(session_id: str) -> Iterator[Item]:
    for place in OpenCode.usual_places():
        if place.is_file():
            yield from _sessions_in(place, only=session_id)


def _sessions_in(path: Path, only: str | None = None) -> Iterator[Item]:
    with opened(path) as database:
        for row in map(dict, database.rows(_SESSIONS, only, only)):
            info = row | {"parentID": row.get("parent_id"), "permission": loaded(row.get("permission"))}
            messages = _messages_in(database, row["id"])
            may_be_later = not messages and "session_message" in database.tables
            is_later = may_be_later and database.value(_IN_A_LATER_LAYOUT, row["id"])
            yield Item({"info": info, "messages": messages, "is_in_a_later_layout": is_later}, f"session {row['id']}")


def _messages_in(database: Database, session_id: str) -> list[dict[str, Any]]:
    # Messages first: one that says it is complete then has all its parts.
    messages, parts = database.rows(_MESSAGES, session_id), defaultdict(list)
    for message_id, data in database.rows(_PARTS, session_id):
        parts[message_id].append(loaded(data))
    return [{"info": loaded(data), "parts": parts[message_id]} for message_id, data in messages]


def _messages_beside(session_file: Path, session_id: str) -> Iterator[dict[str, Any]]:
    storage = session_file.parent.parent.parent
    for file in sorted((storage / "message" / Path(session_id).name).glob("*.json")):
        parts = sorted((storage / "part" / file.stem).glob("*.json"))
        yield {"info": loaded(file.read_bytes()), "parts": [loaded(part.read_bytes()) for part in parts]}
