"""Backstory's folder on this machine, and how commands find their server: a team's, or the stack in that folder."""

import json
import os
import sys
from pathlib import Path
from typing import Any, TypedDict, cast
from urllib.parse import urlsplit

from backstory.errors import BackstoryError, Unreachable

STACK_FILE = "stack.json"
LOGIN_FILE = "login.json"
LOCK_FILE = "up.lock"
CAPTURE_FOLDER = "capture"
# A proxy can't reach these, and has no business seeing their token.
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class StackFile(TypedDict):
    """What `up` writes, readable by its user alone, for the commands that follow."""

    url: str
    token: str
    settings: dict[str, str]


class Login(TypedDict):
    """What `login` writes, readable by its user alone."""

    url: str
    token: str


def home_folder() -> Path:
    if named := os.environ.get("BACKSTORY_HOME"):
        return Path(named).expanduser().absolute()
    return default_home()


def default_home() -> Path:
    import platformdirs  # here, because it would add a tenth to the time of a hook, which is told its home

    if sys.platform != "win32" and os.geteuid() == 0:
        return Path("/var/lib/backstory")  # Postgres runs as an unprivileged user, who can't reach into root's folder.
    return platformdirs.user_data_path("backstory", appauthor=False)


def capture_folder() -> Path:
    """Where import and the hooks keep their notes, queues and log."""
    folder = home_folder() / CAPTURE_FOLDER
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BackstoryError(f"{folder} can't be made ({error.strerror}). Set BACKSTORY_HOME.") from None
    return folder


def read_stack_file() -> StackFile | None:
    return cast(StackFile | None, _read_server(STACK_FILE, "`backstory up` writes it anew."))


def read_login() -> Login | None:
    return cast(Login | None, _read_server(LOGIN_FILE, "Run `backstory login` again, or `backstory logout`."))


def _read_server(name: str, remedy: str) -> Any:
    try:
        match json.loads((home_folder() / name).read_bytes()):
            case {"url": str(), "token": str()} as server:
                return server
        raise ValueError("it lacks a url or a token")
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise BackstoryError(f"Can't read {home_folder() / name}: {error}. {remedy}") from None


def stack_is_running() -> bool:
    """`up` holds a lock for as long as it lives, however it ends."""
    if sys.platform == "win32":  # which has only the client
        return False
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
    """Complete a URL and a token from the environment, or else from the login, or else from the local stack."""
    url = url or os.environ.get("BACKSTORY_URL")
    token = token or os.environ.get("BACKSTORY_TOKEN")
    if url and token:
        return url, token
    for read in (read_login, read_stack_file):
        # A remembered token is never sent to another server.
        if (known := read()) and (not url or url.rstrip("/") == known["url"]):
            return known["url"], token or known["token"]
    if url:
        raise BackstoryError(f"BACKSTORY_TOKEN is not set, and {url} needs a token. `backstory login` remembers one.")
    raise BackstoryError(f"No stack in {home_folder()}: run `backstory up`, or `backstory login URL` for a team's.")


def when_silent(url: str) -> str:
    """What to ask of someone whose server does not answer."""
    is_here = urlsplit(url).hostname in LOOPBACK_HOSTS
    return "Is `backstory up` running?" if is_here else "Is the URL right, and can this machine reach it?"
