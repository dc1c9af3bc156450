"""Requests that wait on disk until the server has them, and the lock that makes one process their uploader."""

import hashlib
import json
import os
import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from backstory.machine.home import capture_folder, home_folder, read_login

MAX_LOG_BYTES = 1 << 20
# An uploader that has not taken the lock this long after it was started is taken to have died.
STARTING_SECONDS = 30


class Capture(TypedDict):
    """Send what is new in a session's transcripts."""

    session_id: str | None
    transcripts: list[str]
    ended: bool


class Request(TypedDict):
    capture: NotRequired[Capture]
    event: NotRequired[dict[str, Any]]  # In the `{event, timestamp, payload}` form.


def log_file() -> Path:
    return capture_folder() / "hooks.log"


def log(message: str) -> None:
    file = log_file()
    with suppress(FileNotFoundError, PermissionError):  # Windows renames no file that an uploader has open.
        if file.stat().st_size > MAX_LOG_BYTES:
            file.replace(file.with_suffix(".log.old"))
    with file.open("a", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {message}\n")


def queue_name(server_file: str | None = None) -> str:
    """Stands for the server that this process would talk to now. A token that is kept in a file is no part of the
    name, so that what waits for a new token goes out with it."""
    url, token = os.environ.get("BACKSTORY_URL"), os.environ.get("BACKSTORY_TOKEN")
    if not url and (login := read_login()):
        url = login["url"]
    server = [url, server_file or token]
    return hashlib.sha256(ascii(server).encode()).hexdigest()[:16] if any(server) else "local"


class Queue:
    """There is one for each server that hooks talk to, so that no session is sent to another's."""

    def __init__(self, server_file: str | None = None, name: str | None = None) -> None:
        """By default, that of the present server. `server_file` is the file that the environment was set from."""
        self._server_file, self._name = server_file, name or queue_name(server_file)
        self.folder = capture_folder() / f"queue-{self._name}"
        self.folder.mkdir(exist_ok=True)
        self._starting = self.folder / "starting"

    def is_for_present_server(self) -> bool:
        """False once a login or logout has changed the server."""
        return queue_name(self._server_file) == self._name

    def put(self, request: Request) -> None:
        draft = self.folder / f"{time.time_ns()}-{os.getpid()}.draft"
        draft.write_text(json.dumps(request))
        draft.replace(draft.with_suffix(".json"))

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def lock(self, wait_seconds: float = 0) -> sqlite3.Connection | None:
        """Return what holds the uploader's lock until it is closed, or None if another holds it.

        It is SQLite's lock on an empty database, which works on every system and ends with its process. The usual
        library for that takes longer to import than a hook takes to run.
        """
        database = sqlite3.connect(self.folder / "uploader.lock", timeout=wait_seconds, isolation_level=None)
        try:
            database.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            database.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                return None
            raise
        return database

    def start_uploader(self) -> None:
        """Start one, unless one runs or is on its way, so that hooks that fire together start only one."""
        if not self.waiting() or (lock := self.lock()) is None:
            return
        with closing(lock):
            with suppress(FileNotFoundError):
                if abs(time.time() - self._starting.stat().st_mtime) < STARTING_SECONDS:
                    return
            self._starting.touch()
            _start_in_background("backstory.hooks.uploader", self._name, self._server_file or "")

    def note_started(self) -> None:
        self._starting.unlink(missing_ok=True)

    def report_failure(self, message: str) -> None:
        """Log it, and keep it for the user to see when the next session starts."""
        log(message)
        (self.folder / "failure").write_text(message, "utf-8", "backslashreplace")

    def take_failure(self) -> str | None:
        try:
            message = (self.folder / "failure").read_text("utf-8")
            (self.folder / "failure").unlink()
        except FileNotFoundError:
            return None
        return message


def _start_in_background(module: str, *arguments: str) -> None:
    import subprocess  # here, because most hooks find an uploader running

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        flags |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
    # An agent waits until the hook's pipes close, may end the hook's process group, and may remove its folder.
    with log_file().open("ab") as output:
        subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=flags,
            cwd=home_folder().anchor,
            env=os.environ | {"BACKSTORY_HOME": str(home_folder())},
        )
