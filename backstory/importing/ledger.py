"""This machine's notes of what a server already has. They only save work: without them, it is all offered again."""

import hashlib
import os
import pickle
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from backstory.errors import BackstoryError
from backstory.machine.home import CAPTURE_FOLDER, capture_folder, home_folder
from backstory.transcripts.transcript import Transcript

SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, version, project, stamp, bookmark);
    CREATE TABLE IF NOT EXISTS sessions (uid TEXT UNIQUE, project, generation, events, digest, path);
"""


class Position(NamedTuple):
    """A point in a session: how many records lead up to it, and a digest of them all."""

    events: int = 0
    digest: bytes = b""

    def after(self, encoded_record: bytes) -> "Position":
        return Position(self.events + 1, hashlib.sha256(self.digest + encoded_record).digest())


class Checkpoint(NamedTuple):
    """How much of a session the server has confirmed, and where."""

    project: str | None
    generation: int = 1
    position: Position = Position()


class Bookmark(NamedTuple):
    """Where the reading of a file stopped, and where each of its sessions then stood."""

    transcript: Transcript
    positions: dict[str, Position]


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._in_use = threading.Lock()

    def is_unchanged(self, path: Path, stamp: str, project: str | None) -> bool:
        return self._file_note("stamp", path, project) == stamp

    def bookmark(self, path: Path, project: str | None) -> Bookmark | None:
        # Only this very code unpickles it, from a folder that is closed to other users.
        pickled = self._file_note("bookmark", path, project)
        bookmark: Bookmark | None = pickle.loads(pickled) if isinstance(pickled, bytes) else None
        return bookmark

    def note_file(self, path: Path, stamp: str, project: str | None, bookmark: Bookmark) -> None:
        pickled = pickle.dumps(bookmark) if bookmark.transcript.source.has_plain_lines else None
        note = (os.fsencode(path), _code_version(), project, stamp, pickled)
        self._run("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", note)

    def checkpoint(self, uid: str) -> Checkpoint | None:
        query = "SELECT project, generation, events, digest FROM sessions WHERE uid = ?"
        row = self._run(query, [uid])
        return Checkpoint(row[0], row[1], Position(*row[2:])) if row else None

    def note_checkpoint(self, uid: str, checkpoint: Checkpoint, path: Path) -> None:
        note = (uid, checkpoint.project, checkpoint.generation, *checkpoint.position, os.fsencode(path))
        self._run("REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?)", note)

    def last_confirmed(self) -> tuple[str, int, int] | None:
        """Return the uid, generation and number of events of the session that was sent last."""
        query = "SELECT uid, generation, events FROM sessions WHERE events > 0 ORDER BY rowid DESC LIMIT 1"
        row: tuple[str, int, int] | None = self._run(query)
        return row

    def doubt(self, uid: str) -> None:
        """Have the session offered again from its start."""
        self._run("DELETE FROM files WHERE path = (SELECT path FROM sessions WHERE uid = ?)", [uid])
        self._run("UPDATE sessions SET events = 0, digest = x'' WHERE uid = ?", [uid])

    def _run(self, statement: str, values: Sequence[object] = ()) -> Any:
        """Return the first row, if there is one."""
        with self._in_use:
            return self._database.execute(statement, values).fetchone()

    def _file_note(self, column: str, path: Path, project: str | None) -> object:
        query = f"SELECT {column} FROM files WHERE path = ? AND version = ? AND project IS coalesce(?, project)"
        row = self._run(query, [os.fsencode(path), _code_version(), project])
        return row and row[0]


@contextmanager
def open_ledger(server: str, *, scratch: bool = False) -> Iterator[Ledger]:
    """Open the notes about one server. Changes to a `scratch` ledger are forgotten."""
    file = home_folder() / CAPTURE_FOLDER / f"sent-{hashlib.sha256(server.encode()).hexdigest()[:16]}.sqlite"
    try:
        with closing(_copy_of(file) if scratch else _connect(file)) as database:
            database.executescript(SCHEMA)
            yield Ledger(database)
    except sqlite3.Error as error:
        raise BackstoryError(f"{file} can't be used ({error}). It is safe to delete.") from None


def _connect(file: Path) -> sqlite3.Connection:
    capture_folder()
    return sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)


def _copy_of(file: Path) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    if file.exists():
        with closing(_connect(file)) as original:
            original.backup(copy)
    return copy


@cache
def _code_version() -> str:
    """A digest of the code that turns files into records. When it changes, every file is read again."""
    package = Path(__file__).parents[1]
    files = [*package.glob("redaction/*.py"), *package.glob("transcripts/*.py"), *package.glob("importing/*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
