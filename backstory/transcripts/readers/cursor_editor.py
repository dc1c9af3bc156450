"""Cursor's editor: one database of all chats, which it calls composers. Their messages are bubbles."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from backstory.common.records import WRONG_SHAPE, Record, said, text_of, tool_call, tool_result
from backstory.transcripts.databases import Database, loaded, opened
from backstory.transcripts.locations import desktop_apps_folder
from backstory.transcripts.records import Reader, Session, sidecar, titled
from backstory.transcripts.source import BrokenFile, Item

FROM_THE_USER = 1  # a bubble's type
MOST_TASKS = 100  # that are repeated from earlier calls
BEFORE_A_DRIVE = re.compile(r"\A/(?=[A-Za-z]:)")

_VALUE = "SELECT value FROM cursorDiskKV WHERE key = ?"
_HEADER = "SELECT value FROM composerHeaders WHERE composerId = ?"
# As a range, the index on the keys serves it. A semicolon is the character after the colon.
_KEYS_UNDER = "SELECT key FROM cursorDiskKV WHERE key > ? || ':' AND key < ? || ';' AND value IS NOT NULL ORDER BY key"


class CursorEditor(Reader):
    harness = "cursor"
    databases = ("globalStorage/state.vscdb",)

    @staticmethod
    def usual_places() -> Iterable[Path]:
        return [editors_database()]

    @staticmethod
    def stored_items(path: Path, tables: set[str]) -> Iterator[Item] | None:
        if "cursorDiskKV" in tables:
            return _chats_in(path)
        # The editor also writes a transcript of each chat, which lacks the results of its tools.
        if "agent-transcripts" in path.parts and editors_database().is_file():
            with opened(editors_database()) as database:
                if "cursorDiskKV" in database.tables and database.value(_VALUE, f"composerData:{path.stem}"):
                    return _chats_in(editors_database(), only=path.stem)
        return None

    def read(self, item: Any) -> Iterator[Record]:
        uid, chat, bubbles = item["id"], item["chat"], item["bubbles"]
        self.session = Session.of(uid, (chat.get("subagentInfo") or {}).get("parentComposerId"))
        self.folder, self.branch, self.time = item["folder"], chat.get("createdOnBranch"), chat.get("createdAt")
        yield titled(chat.get("name"), "agent")
        tasks, unfinished = TaskList(), chat.get("generatingBubbleIds") or ()
        for number, bubble in enumerate(bubbles, 1):
            with self.reporting(f"message {number}"):
                call = bubble.get("toolFormerData") or {}
                is_unfinished = bubble.get("bubbleId") in unfinished or call.get("status") == "loading"
                if is_unfinished and chat.get("status") == "generating":  # It is changed in place until it is done.
                    return
                self.time = bubble.get("createdAt") or self.time
                if bubble["type"] != FROM_THE_USER:
                    yield said("assistant", bubble.get("text"))
                else:  # Some versions name a subagent's chat after its task, and don't say whose it is.
                    is_relayed = uid.startswith("task-") or bubble.get("isSimulatedMsg")
                    yield said("system" if is_relayed else "user", bubble.get("text"))
                if call.get("name"):
                    yield from _call_and_result(call, call.get("toolCallId") or f"call-{number}", tasks)


class TaskList:
    """Cursor's to-do tool may name only the tasks that have changed. A record has the whole list."""

    def __init__(self) -> None:
        self._tasks: dict[str, dict[str, Any]] = {}

    def filled_in(self, arguments: Any) -> Any:
        match arguments:
            case {"todos": list(todos)} if all(isinstance(todo, dict) and "id" in todo for todo in todos):
                earlier = dict(list(self._tasks.items())[-MOST_TASKS:]) if arguments.get("merge") else {}
                self._tasks = earlier | {str(todo["id"]): earlier.get(str(todo["id"]), {}) | todo for todo in todos}
                return arguments | {"todos": list(self._tasks.values())}
        return arguments


def editors_database() -> Path:
    return desktop_apps_folder() / "Cursor" / "User" / "globalStorage" / "state.vscdb"


def _call_and_result(call: dict[str, Any], call_id: object, tasks: TaskList) -> Iterator[Record]:
    arguments, result = loaded(call.get("rawArgs")) or loaded(call.get("params")), loaded(call.get("result"))
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if name != "parsingResult"}
        arguments |= {"new_text": call["added"]} if "added" in call else {}
    yield tool_call(call["name"], tasks.filled_in(arguments), call_id)
    if call.get("status") not in ("completed", "error"):
        return
    details = result if isinstance(result, dict) else {}
    if details.get("rejected") or call.get("userDecision") == "rejected":
        return
    exit_code = details.get("exitCodeV2", details.get("exitCode"))
    output = details.get("output", details.get("contents", call.get("result") or call.get("error")))
    failed = call["status"] == "error" or (call.get("additionalData") or {}).get("status") == "error"
    yield tool_result(
        text_of(output), call_id, is_error=failed, exit_code=exit_code if type(exit_code) is int else None
    )


def _chats_in(path: Path, only: str | None = None) -> Iterator[Item]:
    with opened(path) as database:
        chats = _Chats(database, path)
        for uid in [only] if only else chats.parents_first():
            try:
                item = chats.item(uid)
            except WRONG_SHAPE:
                item = None  # It is reported when it is read.
            yield Item(item, f"chat {uid}")


class _Chats:
    def __init__(self, database: Database, path: Path) -> None:
        self._database, self._path = database, path

    def parents_first(self) -> list[str]:
        uids = (key.partition(":")[2] for key in self._keys_under("composerData"))
        return sorted(uids, key=lambda uid: len(list(self._line_of(uid))))

    def item(self, uid: str) -> dict[str, Any]:
        chat = self._about(uid)
        logged = (header for key in self._keys_under(f"composerConvHeaders:{uid}") for header in self._value(key))
        headers = chat.get("fullConversationHeadersOnly") or logged
        stored = (self._value(f"bubbleId:{uid}:{header['bubbleId']}") for header in headers)
        bubbles = chat.get("conversation") or list(filter(None, stored))  # Cursor drops some when it tidies up.
        for bubble in bubbles:
            with suppress(*WRONG_SHAPE):  # Only an edit has these.
                bubble["toolFormerData"]["added"] = self._lines_added(loaded(bubble["toolFormerData"]["result"]))
        folders = (self._folder_of(each, bubbles) for each in self._line_of(uid) if bubbles)
        return {"id": uid, "chat": chat, "bubbles": bubbles, "folder": next(filter(None, folders), None)}

    def _about(self, uid: str) -> dict[str, Any]:
        header = loaded(self._database.value(_HEADER, uid)) if "composerHeaders" in self._database.tables else None
        chat = self._value(f"composerData:{uid}")
        return {**(header or {}), **{name: value for name, value in (chat or {}).items() if value is not None}}

    def _line_of(self, uid: str) -> Iterator[str]:
        """The chat, and then those that started it."""
        seen = set()
        with suppress(*WRONG_SHAPE):
            while uid not in seen:
                yield uid
                seen.add(uid)
                uid = self._about(uid)["subagentInfo"]["parentComposerId"]

    def _folder_of(self, uid: str, bubbles: list[Any]) -> str | None:
        """Each version has kept it somewhere else."""
        match self._about(uid), bubbles:
            case {"workspaceIdentifier": {"uri": {"fsPath": str(folder)}}}, _:
                return folder
            case _, [{"workspaceUris": [str(uri), *_]}, *_]:
                return _path_in(uri)
        return self._folders_by_workspace.get(uid)

    @cached_property
    def _folders_by_workspace(self) -> dict[str, str]:
        folders = {}
        for file in sorted(self._path.parent.parent.glob("workspaceStorage/*/state.vscdb")):
            # One that has no folder, or no chats, or is broken, takes nothing from the others.
            with suppress(BrokenFile, *WRONG_SHAPE), opened(file) as workspace:
                folder = _path_in(sidecar(file.with_name("workspace.json"))["folder"])
                listed = loaded(workspace.value("SELECT value FROM ItemTable WHERE key = 'composer.composerData'"))
                folders.update({chat["composerId"]: folder for chat in listed["allComposers"]})
        return folders

    def _lines_added(self, result: dict[str, Any]) -> str:
        """Later versions keep no arguments of an edit, but the file as it was before and after."""
        stored = (self._database.value(_VALUE, result[name]) for name in ("beforeContentId", "afterContentId"))
        before, after = (each.decode() if isinstance(each, bytes) else each for each in stored)
        known = set(before.split("\n"))
        return "\n".join(line for line in after.split("\n") if line not in known)

    def _keys_under(self, prefix: str) -> list[str]:
        return [key for (key,) in self._database.rows(_KEYS_UNDER, prefix, prefix)]

    def _value(self, key: str) -> Any:
        return loaded(self._database.value(_VALUE, key))


def _path_in(uri: str) -> str:
    return BEFORE_A_DRIVE.sub("", unquote(urlsplit(uri).path))
