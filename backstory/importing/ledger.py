"""This machine's notes of what a server already has. They hold ids, paths, counts and digests, and never any text."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from backstory.errors import BackstoryError
from backstory.importing.coverage import Coverage
from backstory.importing.ledger_schema import bring_up_to_date
from backstory.machine.home import CAPTURE_FOLDER, capture_folder, home_folder

VALUES_AT_ONCE = 500  # SQLite limits a statement's parameters.


class Position(NamedTuple):
    """A point in a session: how many events the server has up to it, and a digest of all that was said."""

    events: int = 0
    digest: bytes | None = b""  # None in the first release's notes, whose digests depended on its redaction


class Checkpoint(NamedTuple):
    """How much of a session the server has confirmed, where, and from which file."""

    project: str | None
    edition: str = "1"  # A transcript that was rewritten is a further edition of its session.
    position: Position = Position()
    coverage: Coverage | None = None  # set when a reading of the file ended at `position`
    opening: bytes | None = None  # the digest after the first record
    path: Path | None = None
    modified: int = 0  # the file's time, in nanoseconds
    erased: bool = False


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._in_use = threading.Lock()

    def is_unchanged(self, path: Path, stamp: str, project: str | None) -> bool:
        query = "SELECT 1 FROM files WHERE path = ? AND stamp = ? AND project IS coalesce(?, project)"
        return bool(self._run(query, os.fsencode(path), stamp, project))

    def note_file(self, path: Path, stamp: str, project: str | None) -> None:
        self._run("REPLACE INTO files VALUES (?, ?, ?)", os.fsencode(path), project, stamp)

    def checkpoint(self, uid: str) -> Checkpoint | None:
        if not (rows := self._run("SELECT * FROM sessions WHERE uid = ?", uid)):
            return None
        _, project, edition, events, digest, size, checksum, opening, path, modified, erased = rows[0]
        coverage = None if size is None else Coverage(size, checksum)
        source = Path(os.fsdecode(path)), modified
        return Checkpoint(project, edition, Position(events, digest), coverage, opening, *source, bool(erased))

    def note_checkpoint(self, uid: str, at: Checkpoint) -> None:
        progress = (*at.position, *(at.coverage or (None, None)), at.opening)
        note = (uid, at.project, at.edition, *progress, os.fsencode(at.path or ""), at.modified, at.erased)
        self._run(f"REPLACE INTO sessions VALUES ({', '.join('?' * len(note))})", *note)

    def last_confirmed(self) -> tuple[str, str, int] | None:
        """Return the uid, edition and number of events of the session that was sent last."""
        query = "SELECT uid, edition, events FROM sessions WHERE events > 0 AND NOT erased ORDER BY rowid DESC LIMIT 1"
        return next(iter(self._run(query)), None)

    def doubt(self, uid: str) -> None:
        """Have the session offered again from its start."""
        self._reopen_file_of(uid)
        self._run("UPDATE sessions SET events = 0, digest = x'', covered_size = NULL WHERE uid = ?", uid)

    def note_erased(self, uid: str) -> None:
        """Its digests stay, so that it is recognised in a file that has moved."""
        self._reopen_file_of(uid)
        self._run("UPDATE sessions SET erased = true WHERE uid = ?", uid)

    def sessions_from(self, path: Path) -> list[str]:
        return [uid for (uid,) in self._run("SELECT uid FROM sessions WHERE path = ?", os.fsencode(path))]

    def sessions_ending_at(self, digests: Sequence[bytes]) -> Iterator[str]:
        for start in range(0, len(digests), VALUES_AT_ONCE):
            some = digests[start : start + VALUES_AT_ONCE]
            rows = self._run(f"SELECT uid FROM sessions WHERE digest IN ({', '.join('?' * len(some))})", *some)
            yield from (uid for (uid,) in rows)

    def paths_of_first_release(self) -> list[Path]:
        """Those whose sessions were named after them, as plain messages without an id were."""
        query = f"SELECT DISTINCT path FROM sessions WHERE digest IS NULL AND uid GLOB '*-{'[0-9a-f]' * 12}'"
        rows = self._run(f"{query} AND uid NOT GLOB '*-????-????-????-????????????'")  # A UUID is an agent's own.
        return [Path(os.fsdecode(path)) for (path,) in rows]

    def name(self, path: Path, name_in_file: str, project: str | None) -> str | None:
        """The uid that was settled on for one of a plain file's conversations."""
        query = "SELECT uid FROM names WHERE path = ? AND name_in_file = ? AND project IS coalesce(?, project)"
        return next((uid for (uid,) in self._run(query, os.fsencode(path), name_in_file, project)), None)

    def note_name(self, path: Path, name_in_file: str, project: str | None, uid: str) -> None:
        self._run("REPLACE INTO names VALUES (?, ?, ?, ?)", uid, os.fsencode(path), name_in_file, project)

    def is_given_out(self, uid: str) -> bool:
        return bool(self._run("SELECT 1 FROM names WHERE uid = ?", uid))

    def _reopen_file_of(self, uid: str) -> None:
        self._run("DELETE FROM files WHERE path = (SELECT path FROM sessions WHERE uid = ?)", uid)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._in_use:
            return self._database.execute(statement, values).fetchall()


@contextmanager
def open_ledger(server: str, *, scratch: bool = False) -> Iterator[Ledger]:
    """Open the notes about one server. Changes to a `scratch` ledger are forgotten."""
    file = home_folder() / CAPTURE_FOLDER / f"sent-{hashlib.sha256(server.encode()).hexdigest()[:16]}.sqlite"
    try:
        with closing(_copy_of(file) if scratch else _connect(file)) as database:
            yield Ledger(database)
    except sqlite3.Error as error:
        raise BackstoryError(f"{file} can't be used ({error}). It is safe to delete.") from None


def upgrade_ledgers() -> None:
    """Every server's, since the first release left text in them, and some are never opened again."""
    for file in (home_folder() / CAPTURE_FOLDER).glob("sent-*.sqlite"):
        try:
            _connect(file).close()
        except sqlite3.Error:  # It is reported if its server is ever used.
            continue


def _connect(file: Path) -> sqlite3.Connection:
    capture_folder()
    database = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
    bring_up_to_date(database)
    return database


def _copy_of(file: Path) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    if file.exists():
        with closing(_connect(file)) as original:
            original.backup(copy)
    bring_up_to_date(copy)
    return copy
