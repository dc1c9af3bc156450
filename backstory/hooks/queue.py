"""Requests that wait on disk until the server has them, and the lock that makes one process their uploader."""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from backstory.machine.home import capture_folder, home_folder

MAX_LOG_BYTES = 1 << 20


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
    if file.exists() and file.stat().st_size > MAX_LOG_BYTES:
        file.replace(file.with_suffix(".log.old"))
    with file.open("a", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {message}\n")


class Queue:
    """There is one for each server that hooks talk to, so that no session is sent to another's."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = capture_folder() / f"queue-{name}"
        self.folder.mkdir(exist_ok=True)

    def put(self, request: Request) -> None:
        draft = self.folder / f"{time.time_ns()}-{os.getpid()}.draft"
        draft.write_text(json.dumps(request))
        draft.replace(draft.with_suffix(".json"))

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def lock(self) -> int | None:
        """Return a descriptor that holds the uploader's lock until it is closed, or None if another holds it."""
        descriptor = os.open(self.folder / "uploader.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def start_uploader(self) -> None:
        """Start one unless one runs. It inherits the lock, so that hooks that fire together start only one."""
        if not self.waiting() or (lock := self.lock()) is None:
            return
        # An agent waits until the hook's pipes close, may end the hook's process group, and may remove its folder.
        with log_file().open("ab") as output:
            subprocess.Popen(
                [sys.executable, "-P", "-m", "backstory.hooks.uploader", self.name, str(lock)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock],
                start_new_session=True,
                cwd="/",
                env=os.environ | {"BACKSTORY_HOME": str(home_folder())},
            )
        os.close(lock)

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
