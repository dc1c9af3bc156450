"""What every reader is, and what several of them need."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from backstory.common.records import WRONG_SHAPE, Record, text_of
from backstory.transcripts.source import Item


class Session(NamedTuple):
    uid: str
    parent: str | None = None
    opening: str | None = None  # for one that has no id: which of its file's it is, and how it begins

    @classmethod
    def of(cls, uid: object, parent: object) -> "Session":
        """From ids as a file has them, which need not be text."""
        return cls(str(uid), str(parent) if parent else None)

    def subagent(self, agent_id: object) -> "Session":
        return Session(f"{self.uid}:agent-{agent_id}", parent=self.uid)


class Reader(ABC):
    """Reads one file, an item at a time. An item is a line, an element of the outer array, or the whole document.

    The attributes say where the reader stands, and apply to each record as it is yielded. A record never depends on
    later items, so a file that grows only gains records. An item of the wrong shape may raise: it is then reported.
    """

    harness: str
    # Patterns for paths in a folder that is imported: its SQLite files, and its JSON files that hold no session.
    databases: tuple[str, ...] = ()
    bookkeeping: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        self.path = path
        self.session = Session(path.stem)
        self.time: object = None
        self.folder: str | None = None
        self.remote: str | None = None
        self.branch: str | None = None
        self.is_automated: bool | None = None  # None until the file says who drives the session.
        self.problems: list[str] = []  # With the current item. Each goes on from the item's place, such as "line 3".

    @staticmethod
    def usual_places() -> Iterable[Path]:
        """The folders or files where the agent keeps its sessions on this machine. They need not exist."""
        return ()

    @staticmethod
    def stored_items(path: Path, tables: set[str]) -> Iterator[Item] | None:
        """Return the file's items, if they come from this agent's database. `tables` are the file's, if it has any."""
        return None

    @staticmethod
    def recognises(item: Any) -> bool:
        """Say whether an item of a JSON file shows that the file is this agent's."""
        return False

    @abstractmethod
    def read(self, item: Any) -> Iterator[Record]: ...

    def earlier_files(self, first_item: Any) -> list[Path]:
        """Return the files that hold the start of a session that this file only continues."""
        return []

    @contextmanager
    def reporting(self, part: str = "") -> Iterator[None]:
        """Report the item, or a part of it, if it has the wrong shape, and go on with what follows."""
        try:
            yield
        except WRONG_SHAPE as error:
            self.note_wrong_shape(error, part)

    def note_wrong_shape(self, error: Exception, part: str = "") -> None:
        cause = f"it has no {error}" if isinstance(error, KeyError) else "its shape is unexpected"
        self.problems.append(f"{part and f', {part},'} can't be read as {self.harness} ({cause})")


def titled(title: Any, source: Literal["user", "agent"]) -> Record:
    return {"kind": "meta", "title": text_of(title).strip(), "title_source": source}


def sidecar(path: Path) -> dict[str, Any]:
    """Return the object in a small file that an agent keeps beside a session, or nothing: not every version does."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def number_in(found: re.Match[str] | None) -> int | None:
    return int(found[1]) if found else None


def fingerprint(value: Any) -> bytes:
    """What a reader remembers a text by. It is small, and gives nothing away when the reader's place is saved."""
    return hashlib.sha256(ascii(value).encode()).digest()[:16]


def inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
