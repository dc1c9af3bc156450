"""The ledger's tables, and the way there from those of the first release."""

import io
import pickle
import sqlite3
from typing import Any

VERSION = 1

TABLES = (
    "CREATE TABLE files (path BLOB PRIMARY KEY, project, stamp)",
    """CREATE TABLE sessions (uid TEXT UNIQUE, project, edition TEXT, events, digest, covered_size, covered_checksum,
                              opening, path, modified DEFAULT 0, erased DEFAULT false)""",
    "CREATE INDEX sessions_by_digest ON sessions (digest)",
    "CREATE INDEX sessions_by_path ON sessions (path)",
    "CREATE TABLE names (uid TEXT UNIQUE, path, name_in_file, project, UNIQUE (path, name_in_file))",
)

_COPY_SESSIONS = """
INSERT INTO sessions (uid, project, edition, events, digest, path)
SELECT uid, project, generation, events, CASE events WHEN 0 THEN x'' END, path FROM first_sessions ORDER BY rowid
"""

# Only where the session went no further than that reading of the file did.
_COVER_LINES = """
UPDATE sessions SET covered_size = ?, covered_checksum = ?
WHERE uid = (SELECT uid FROM first_sessions WHERE uid = ? AND events = ? AND digest = ?)
"""


def bring_up_to_date(database: sqlite3.Connection) -> None:
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = true")
    if _version(database) == VERSION:
        return
    with database:
        database.execute("BEGIN IMMEDIATE")
        if _version(database) == VERSION:  # Another process was quicker.
            return
        if is_from_first_release := bool(database.execute("SELECT 1 FROM sqlite_master").fetchone()):
            database.execute("ALTER TABLE files RENAME TO first_files")
            database.execute("ALTER TABLE sessions RENAME TO first_sessions")
        for table in TABLES:
            database.execute(table)
        if is_from_first_release:
            _take_over(database)
        database.execute(f"PRAGMA user_version = {VERSION}")
    if is_from_first_release:
        # Its bookmarks held unredacted titles, which linger in free pages and in the log.
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _take_over(database: sqlite3.Connection) -> None:
    database.execute(_COPY_SESSIONS)
    for path, project, stamp, bookmark in database.execute("SELECT path, project, stamp, bookmark FROM first_files"):
        _, size, modified, _ = map(int, stamp.split())
        database.execute("UPDATE sessions SET modified = ? WHERE path = ?", (modified, path))
        if bookmark is None:
            database.execute("UPDATE sessions SET covered_size = ? WHERE path = ? AND events > 0", (size, path))
        else:
            transcript, positions = _Bookmarks(io.BytesIO(bookmark)).load().arguments
            if not positions:  # Today's readers may find a conversation where those found none.
                continue
            read = transcript.source.offset, transcript.source.checksum
            database.executemany(_COVER_LINES, [(*read, uid, *at.arguments) for uid, at in positions.items()])
        database.execute("INSERT INTO files VALUES (?, ?, ?)", (path, project, stamp))
    database.execute("DROP TABLE first_files")
    database.execute("DROP TABLE first_sessions")


class _Inert:
    """Takes the arguments and attributes of any pickled object, and runs none of its code."""

    arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> "_Inert":
        inert = super().__new__(cls)
        inert.arguments = arguments
        return inert


class _Bookmarks(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        return _Inert
