"""Reads an agent's SQLite file while the agent is using it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from backstory.transcripts.source import BrokenFile, parsed

HEADER = b"SQLite format 3\0"
BUSY_SECONDS = 10


class Database:
    """Each query is read to its end at once. An open one would hold a lock, and could keep the agent from writing."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        self.tables = {row["name"] for row in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        return next((row[0] for row in self.rows(query, *values)), None)


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    # SQLite reads through files that it makes beside the database. Where it can't, as in a backup, nobody is writing.
    is_frozen = not log_of(path).exists() and _has_no_room_for_a_log(path)
    try:
        with closing(_connect(path, "immutable=1" if is_frozen else "mode=ro")) as connection:
            yield Database(connection)
    except sqlite3.Error as error:
        raise BrokenFile(f"the database {path.name} can't be read ({error})") from None


def tables_in(path: Path) -> set[str]:
    """Empty if it is no database."""
    if not path.is_file():
        return set()
    with path.open("rb") as file:
        if file.read(len(HEADER)) != HEADER:
            return set()
    with opened(path) as database:
        return database.tables


def log_of(path: Path) -> Path:
    """The write-ahead log, which may hold the latest changes for days before they reach the database itself."""
    return path.with_name(f"{path.name}-wal")


def loaded(stored: Any) -> Any:
    """Parse a stored value. One that is not JSON stays as it is, and is reported if a reader needs more of it."""
    with suppress(ValueError, TypeError, RecursionError):
        return parsed(stored)
    return stored


def _connect(path: Path, access: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?{access}", uri=True, timeout=BUSY_SECONDS)


def _has_no_room_for_a_log(path: Path) -> bool:
    try:
        with closing(_connect(path, "mode=ro")) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname in ("SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY")
    return False
