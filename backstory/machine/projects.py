"""Which project a folder belongs to: the name that it gives itself, else its git remote, else its path."""

import hashlib
import os
import re
import tomllib
from pathlib import Path

from backstory.common.limits import MAX_ID_BYTES
from backstory.errors import BackstoryError

SETTINGS_FILE = ".backstory.toml"

_REMOTE = re.compile(r'^\s*\[remote "(?P<name>[^"\n]+)"\][^\[]*?^\s*url\s*=\s*"?(?P<url>[^"\s]+)', re.MULTILINE)
_REMOTE_URL = re.compile(
    r"""[\w+]+:// (?:.*@)? (?P<host>[^/:@]+) (?::\d*)? / (?P<path>[^?\#]+) .*
      | (?:[^/]*@)? (?P<ssh_host>[^/:@]{2,}) : (?!//) (?P<ssh_path>.+)""",
    re.VERBOSE,
)


def project_of(folder: Path) -> str | None:
    """Return the folder's project, or None if it has opted out. The folder need not exist any more."""
    return recorded_project(str(folder.absolute()))


def recorded_project(folder: str, remote: str | None = None) -> str | None:
    """As `project_of`, for a folder that a transcript names. The remote that it names stands in for a lost checkout."""
    folder = storable_id(folder) if "\0" in folder else folder
    # A relative path, or one from Windows, says nothing about this machine.
    path = Path(os.path.realpath(folder)) if folder.startswith("/") else None
    lineage = [path, *path.parents] if path else []
    checkout = next((place for place in lineage if os.path.exists(place / ".git")), None)  # noqa: PTH110
    git_folder = _shared_git_folder(checkout) if checkout else None
    main_checkout = git_folder.parent if git_folder and git_folder.name == ".git" else checkout

    # A settings file that git ignores is only in the main checkout, yet speaks for its worktrees too.
    places = [*lineage, main_checkout, *main_checkout.parents] if main_checkout else lineage
    settings = [_read_settings(place / SETTINGS_FILE) for place in dict.fromkeys(places)]
    if not all(capture for _, capture in settings):
        return None
    named = next((name for name, _ in settings if name), None)
    remote = _remote_in(git_folder) if git_folder else remote
    return storable_id(named or normalised_remote(remote or "") or str(main_checkout or path or folder))


def normalised_remote(url: str) -> str | None:
    """Reduce every spelling of a remote to `host/path`, without credentials. A local path is no remote."""
    if not (match := _REMOTE_URL.fullmatch(url)):
        return None
    path = (match["path"] or match["ssh_path"]).strip("/").removesuffix(".git")
    return f"{match['host'] or match['ssh_host']}/{path}".lower()


def storable_id(name: str) -> str:
    """Make a name fit the server's rules for ids, and keep different names different."""
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", name)
    if printable == name and name.strip() not in ("", "*") and len(name.encode()) <= MAX_ID_BYTES:
        return name
    return f"{printable[:100]}~{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}"


def _read_settings(file: Path) -> tuple[str | None, bool]:
    if not os.path.isfile(file):  # noqa: PTH113 (unlike Path's, it takes a folder that is closed to us for empty)
        return None, True
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BackstoryError(f"{file} can't be read: {error}") from None
    name, capture = settings.pop("project", None), settings.pop("capture", True)
    # A misspelt opt-out must stop the capture, not let it through.
    if settings or not isinstance(capture, bool) or not isinstance(name, str | None):
        raise BackstoryError(f'{file} may hold only `project = "name"` and `capture = false`.')
    return name, capture


def _shared_git_folder(checkout: Path) -> Path:
    """Follow a worktree's or a submodule's pointers to the folder that holds its git configuration."""
    folder = checkout / ".git"
    if folder.is_file():
        folder = checkout / folder.read_text("utf-8", "replace").removeprefix("gitdir:").strip()
    if (pointer := folder / "commondir").is_file():
        folder /= pointer.read_text("utf-8", "replace").strip()
    return folder.resolve()


def _remote_in(git_folder: Path) -> str | None:
    if not (config := git_folder / "config").is_file():
        return None
    remotes = dict(_REMOTE.findall(config.read_text("utf-8", "replace")))
    return remotes.get("origin") or next(iter(remotes.values()), None)
