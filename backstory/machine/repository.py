"""What a git repository's own files say about it."""

import os
import re
import subprocess
from pathlib import Path

from backstory.machine.remotes import normalised_remote

GIT_SECONDS = 0.3  # A hook may be waiting.

_REMOTE = re.compile(r'^\s*\[remote "(?P<name>[^"\n]+)"\][^\[]*?^\s*url\s*=\s*"?(?P<url>[^"\s]+)', re.MULTILINE)


class Repository:
    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self._git_folder = _shared_git_folder(checkout)
        self.main_checkout = self._git_folder.parent if self._git_folder.name == ".git" else checkout
        urls = dict(_REMOTE.findall(_text_of(self._git_folder / "config")))
        self.remote_url: str = urls.get("origin") or next(iter(urls.values()), "")
        self.remote = normalised_remote(self.remote_url)

    def checkouts(self) -> list[Path]:
        """All of them. Git goes on listing a worktree whose folder was deleted."""
        pointers = self._git_folder.glob("worktrees/*/gitdir")
        worktrees = [(pointer.parent / _text_of(pointer)).resolve().parent for pointer in pointers]
        return list(dict.fromkeys([self.checkout, self.main_checkout, *worktrees]))

    def branch(self) -> str | None:
        """Of this checkout. None while no branch is checked out."""
        own_folder = self.checkout / (_text_of(self.checkout / ".git").removeprefix("gitdir:").strip() or ".git")
        head = _text_of(own_folder / "HEAD")
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None

    def has_commits(self) -> bool:
        return (self._git_folder / "logs").is_dir()

    def first_commit(self) -> str:
        """Empty if git can't say, or not in time."""
        command = ["git", f"--git-dir={self._git_folder}", "rev-list", "--max-parents=0", "--first-parent", "HEAD"]
        environment = os.environ | {"GIT_NO_LAZY_FETCH": "1"}
        try:
            git = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=GIT_SECONDS, env=environment
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return git.stdout.strip()


def repository_around(folder: Path) -> Repository | None:
    checkout = next((place for place in (folder, *folder.parents) if exists(place / ".git")), None)
    return Repository(checkout) if checkout else None


def exists(path: Path | str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (unlike Path's, it takes a folder that is closed to us for empty)


def _shared_git_folder(checkout: Path) -> Path:
    """Follow a worktree's or a submodule's pointers to the folder that holds its git configuration."""
    folder = checkout / ".git"
    if pointer := _text_of(folder):
        folder = checkout / pointer.removeprefix("gitdir:").strip()
    return (folder / _text_of(folder / "commondir")).resolve()


def _text_of(file: Path) -> str:
    return file.read_text("utf-8", "replace").strip() if file.is_file() else ""
