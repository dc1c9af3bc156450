"""The folder where `backstory up` keeps a stack, and how other commands find that stack."""

import json
import os
from pathlib import Path
from typing import TypedDict, cast

from backstory.errors import BackstoryError, Unreachable

STACK_FILE = "stack.json"
LOCK_FILE = "up.lock"
CAPTURE_FOLDER = "capture"
# A proxy can't reach these, and has no business seeing their token.
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class StackFile(TypedDict):
    """What `up` writes, readable by its user alone, for the commands that follow."""

    url: str
    token: str
    settings: dict[str, str]


def home_folder() -> Path:
    if named := os.environ.get("BACKSTORY_HOME"):
        return Path(named).expanduser().absolute()
    return default_home()


def default_home() -> Path:
    import platformdirs  # here, because it would add a tenth to the time of a hook, which is told its home

    # Postgres runs as an unprivileged user, who can't reach into root's own folder.
    return Path("/var/lib/backstory") if os.geteuid() == 0 else platformdirs.user_data_path("backstory")


def capture_folder() -> Path:
    """Where import and the hooks keep their notes, queues and log."""
    folder = home_folder() / CAPTURE_FOLDER
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BackstoryError(f"{folder} can't be made ({error.strerror}). Set BACKSTORY_HOME.") from None
    return folder


def read_stack_file() -> StackFile | None:
    try:
        return cast(StackFile, json.loads((home_folder() / STACK_FILE).read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise BackstoryError(f"Can't read {home_folder() / STACK_FILE}: {error}") from None


def stack_is_running() -> bool:
    """`up` holds a lock for as long as it lives, however it ends."""
    try:
        with (home_folder() / LOCK_FILE).open("rb") as lock:
            try:
                os.lockf(lock.fileno(), os.F_TEST, 0)
            except OSError:
                return True
    except OSError:  # no stack, or another user's
        pass
    return False


def refuse_stopped_stack(url: str) -> None:
    """Call before sending a token that `find_server` found. Once `up` has ended, anyone may listen on its port."""
    if os.environ.get("BACKSTORY_TOKEN") or stack_is_running() or not (home_folder() / LOCK_FILE).exists():
        return
    if (stack := read_stack_file()) and stack["url"] == url:
        raise Unreachable(f"No answer from {url}: the stack in {home_folder()} is stopped. Run `backstory up`.")


def find_server(url: str | None = None, token: str | None = None) -> tuple[str, str]:
    """Complete a URL and a token from the environment, or else from the local stack."""
    url = url or os.environ.get("BACKSTORY_URL")
    token = token or os.environ.get("BACKSTORY_TOKEN")
    if url and token:
        return url, token
    stack = read_stack_file()
    # The local stack's token is never sent to another server.
    if stack and (not url or url.rstrip("/") == stack["url"]):
        return stack["url"], token or stack["token"]
    if url:
        raise BackstoryError(f"BACKSTORY_TOKEN is not set, and {url} needs a token.")
    raise BackstoryError(f"No stack in {home_folder()}: run `backstory up`, or set BACKSTORY_URL and BACKSTORY_TOKEN.")
