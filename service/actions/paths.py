"""Paths as transcripts give them: from any machine, and from any worktree of a repository."""

import posixpath
import re
from collections.abc import Iterable

HOME = re.compile(r"(?<![\w.])(?:(?:[A-Z]:)?/(?:home|Users)/[^/\s]+|/root(?=/))")
_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
# Tools keep a repository's worktrees side by side in one folder, whose name ends in "worktrees". Codex and Cursor keep
# all repositories' in their own home, two levels deep.
_WORKTREE = re.compile(r".*/\.(?:codex|cursor)/worktrees/[^/]+/[^/]+|.*/(?:[^/]*[._-])?worktrees/[^/]+")


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~/")) or bool(_DRIVE.match(path))


def resolved(path: str, folder: str | None) -> str:
    """With forward slashes, and absolute if the folder is known."""
    if _DRIVE.match(path) or (folder and _DRIVE.match(folder)):
        path = path.replace("\\", "/")
    path = path[0].upper() + path[1:] if _DRIVE.match(path) else path
    return posixpath.normpath(path if is_absolute(path) or not folder else f"{folder}/{path}")


def repository_of(folder: str, projects: Iterable[str]) -> str:
    """The top of the checkout that a session began in. A project is named after that folder, or after its remote."""
    if worktree := _WORKTREE.match(folder):
        return worktree[0]
    parts = folder.split("/")
    for project in projects:
        if f"{folder}/".startswith(f"{project}/"):
            return project
        name = project.rpartition("/")[2].lower()
        if depths := [depth for depth, part in enumerate(parts, 1) if part.lower() == name]:
            return "/".join(parts[: depths[0]])
    return folder


def without_machine_paths(text: str, checkouts: Iterable[str]) -> str:
    """Paths in the repository become relative, and others in a home folder start with `~`."""
    for top in sorted(checkouts, key=len, reverse=True):
        text = text.replace(f"{top}/", "") if len(top) > 1 else text
    return HOME.sub("~", text)


def relative_to(path: str, checkouts: Iterable[str]) -> str | None:
    """The path within the repository, `.` for its top, or None if it lies outside."""
    if not is_absolute(path):
        return None if path.startswith("../") else path
    worktree = _WORKTREE.match(path)
    tops = [top for top in (*checkouts, *([worktree[0]] if worktree else ())) if f"{path}/".startswith(f"{top}/")]
    return path[len(max(tops, key=len)) + 1 :] or "." if tops else None
