"""Cursor's CLI: a database for each chat, and a transcript that lacks the results of its tools.

Whichever is given, the database is read if it is there, so that both are the same session with the same records.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from glob import escape
from pathlib import Path
from typing import Any

from backstory.common.records import Record, said, text_of, tool_call, tool_result
from backstory.transcripts.databases import Database, loaded, opened
from backstory.transcripts.locations import folder_from
from backstory.transcripts.readers.cursor_editor import TaskList
from backstory.transcripts.records import Reader, Session, inside, number_in, sidecar, titled
from backstory.transcripts.source import Item

EDITING_TOOLS = ("Write", "StrReplace", "ApplyPatch", "Delete", "EditNotebook")
HIDDEN_REASONING = "[REDACTED]"
UNTITLED = "New Agent"
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
TIME = re.compile(r"\w+, (\w{3})\w* (\d+), (\d+), (\d+):(\d+)\s([AP]M) \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)")
EXIT_CODE = re.compile(r"Exit code: (-?\d{1,10})\b")
FOLDER = re.compile(r"^Workspace Path: (.+)", re.MULTILINE)
# A state of the chat is in protobuf, and opens with the ids of its messages: each is field 1, of 32 bytes.
MESSAGE_IDS = re.compile(rb"(?:\n\x20.{32})*+", re.DOTALL)
ID_FIELD_BYTES = 34


class CursorCli(Reader):
    harness = "cursor"
    databases = ("chats/*/*/store.db",)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.session = Session(path.stem, path.parent.parent.name if path.parent.name == "subagents" else None)
        self._tasks, self._calls = TaskList(), 0

    @staticmethod
    def usual_places() -> Iterable[Path]:
        patterns = ("chats/*/*/store.db", "projects/*/agent-transcripts")
        return [place for pattern in patterns for home in _homes() for place in sorted(home.glob(pattern))]

    @staticmethod
    def stored_items(path: Path, tables: set[str]) -> Iterator[Item] | None:
        if tables >= {"blobs", "meta"}:
            return _chat_in(path)
        if not (project := _project_of(path)):
            return None
        homes = [project.parent.parent, *_homes()]
        stores = (store for home in homes for store in home.glob(f"chats/*/{escape(path.stem)}/store.db"))
        return _chat_in(store) if (store := next(stores, None)) else None

    @staticmethod
    def recognises(item: Any) -> bool:
        match item:
            case {"role": "user" | "assistant", "message": {"content": list()}} if "sessionId" not in item:
                return True
        return False

    def read(self, item: Any) -> Iterator[Record]:
        if "agentId" in item:
            parent = (item.get("subagentInfo") or {}).get("parentAgentId")
            self.session, self.folder = Session.of(item["agentId"], parent), item.get("cwd")
            self.time = item.get("createdAt")
            yield titled(None if item.get("name") == UNTITLED else item.get("name"), "agent")
        elif "message" in item:
            if self.folder is None and (project := _project_of(self.path)):
                self.folder = _folder_of(project) or ""
            yield from self._message(item["role"], item["message"]["content"], {})
        elif item.get("type") != "turn_ended":
            yield from self._message(item["role"], item["content"], item.get("providerOptions", {}).get("cursor") or {})

    def _message(self, role: str, content: Any, about: dict[str, Any]) -> Iterator[Record]:
        if about.get("isSummary"):
            yield said("system", content)
        elif role == "user":
            yield said("user", self._as_typed(text_of(content)))
        elif role != "system":
            for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
                yield from self._block(block, about)

    def _block(self, block: dict[str, Any], about: dict[str, Any]) -> Iterator[Record]:
        match block["type"]:
            case "text":
                yield said("assistant", block["text"].rstrip().removesuffix(HIDDEN_REASONING))
            case "tool-call":
                yield self._call(block["toolName"], block.get("args"), block["toolCallId"])
            case "tool-result":
                output = text_of(block.get("result")) or text_of(block.get("experimental_content"))
                exit_code = number_in(EXIT_CODE.match(output)) if block.get("toolName") == "Shell" else None
                is_error = (about.get("highLevelToolCallResult") or {}).get("isError")
                yield tool_result(output, block["toolCallId"], is_error=is_error, exit_code=exit_code)
            case "tool_use":
                self._calls += 1
                yield self._call(block["name"], block.get("input"), f"call-{self._calls}")
                # Most edits work. To say so of a command could teach one that failed.
                if block["name"] in EDITING_TOOLS:
                    yield tool_result("", f"call-{self._calls}")

    def _call(self, tool: str, arguments: Any, call_id: object) -> Record:
        match tool, arguments:
            case "CallMcpTool", {"server": server, "toolName": name}:
                return tool_call(f"mcp__{server}__{name}", arguments.get("arguments"), call_id)
        return tool_call(tool, self._tasks.filled_in(arguments), call_id)

    def _as_typed(self, text: str) -> str:
        self.time = _moment_in(inside(text, "timestamp")) or self.time
        if not self.folder and (folder := FOLDER.search(inside(text, "user_info"))):
            self.folder = folder[1].strip()
        # What is attached comes first, and may itself mention the tag.
        _, tag, query = f"\n{text}".rpartition("\n<user_query>")
        if tag:
            return query.rpartition("</user_query>")[0]
        return "" if text.lstrip().startswith("<") else text


def _homes() -> list[Path]:
    usual, configuration = Path.home() / ".cursor", folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "cursor"
    named = [folder_from("CURSOR_CONFIG_DIR", usual), folder_from("CURSOR_DATA_DIR", usual)]
    return list(dict.fromkeys([*named, configuration]))


def _project_of(transcript: Path) -> Path | None:
    if "agent-transcripts" not in transcript.parts:
        return None
    return next((folder.parent for folder in transcript.parents if folder.name == "agent-transcripts"), None)


def _folder_of(project: Path) -> str | None:
    """A project is named after its folder, with dashes for all but letters and digits. The disk tells which it was."""
    if noted := sidecar(project / ".workspace-trusted").get("workspacePath"):
        return str(noted)
    drive, _, on_drive = project.name.partition("-")
    unvisited = [(Path("/"), _dashed(project.name)), (Path(f"{drive}:/"), _dashed(on_drive))]
    while unvisited:
        folder, rest = unvisited.pop()
        if not rest and folder.is_absolute():
            return str(folder)
        with suppress(OSError):
            names = ((child, _dashed(child.name)) for child in sorted(folder.iterdir()))
            unvisited += [(child, rest[len(name) :]) for child, name in names if name and rest.startswith(name)]
    return None


def _dashed(name: str) -> str:
    return "".join(f"{word}-" for word in re.findall("[A-Za-z0-9]+", name))


def _moment_in(text: str) -> datetime | None:
    """As in "Sunday, Jul 26, 2026, 1:06 PM (UTC+3)"."""
    with suppress(ValueError, OverflowError):
        if time := TIME.fullmatch(text[:100]):
            month, day, year, hour, minute, half, sign, hours_off, minutes_off = time.groups("0")
            date = datetime(int(year), MONTHS.index(month) + 1, int(day), tzinfo=UTC)
            offset = timedelta(hours=int(hours_off), minutes=int(minutes_off)) * (-1 if sign == "-" else 1)
            return date + timedelta(hours=int(hour) % 12 + 12 * (half == "PM"), minutes=int(minute)) - offset
    return None


def _chat_in(store: Path) -> Iterator[Item]:
    with opened(store) as database:
        about = {"agentId": store.parent.name, "cwd": sidecar(store.with_name("meta.json")).get("cwd")}
        with suppress(ValueError, TypeError):  # A chat in which nothing was said yet has none.
            about |= loaded(bytes.fromhex(database.value("SELECT value FROM meta WHERE key = '0'")))
        yield Item(about, "its description")
        for number, blob_id in enumerate(_message_ids(database), 1):
            data = database.value("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", blob_id)
            if data and data.startswith(b"{"):  # Other things than states open with a list of ids, too.
                yield Item(loaded(data), f"message {number}")


def _message_ids(database: Database) -> list[str]:
    """Every state is read, the oldest first, since the latest has lost the messages that were summarised."""
    seen: Counter[bytes] = Counter()
    ordered = []
    for (row,) in database.rows("SELECT rowid FROM blobs WHERE substr(data, 1, 2) = x'0a20' ORDER BY rowid"):
        state = MESSAGE_IDS.match(database.value("SELECT data FROM blobs WHERE rowid = ?", row) or b"")
        fields = state[0] if state else b""
        # A message that is said twice has the same id both times.
        here: Counter[bytes] = Counter()
        for blob_id in (fields[at + 2 : at + ID_FIELD_BYTES] for at in range(0, len(fields), ID_FIELD_BYTES)):
            here[blob_id] += 1
            if here[blob_id] > seen[blob_id]:
                seen[blob_id] += 1
                ordered.append(blob_id.hex())
    return ordered
