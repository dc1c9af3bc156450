"""Codex keeps a thread in several files once it has been reverted: each new one holds only the later turns."""

import re
from glob import escape
from pathlib import Path

FOLDERS = ("sessions", "archived_sessions")


def earlier_rollouts(path: Path, thread: str) -> list[Path]:
    """Return the thread's files from before this one, oldest first."""
    of_the_thread = re.compile(rf"rollout-.*-{re.escape(thread)}(?:_[\w-]+)?\.jsonl(?:\.zst)?")
    # Where a file is there both plain and compressed, the plain one comes last and is taken.
    files = sorted(_near(path, f"rollout-*-{escape(thread)}*"), reverse=True) if "/" not in thread else []
    by_age = {_age(file, thread): file for file in files if of_the_thread.fullmatch(file.name) and file.is_file()}
    return [by_age[age] for age in sorted(by_age) if age < _age(path, thread)]


def _age(file: Path, thread: str) -> tuple[bool, str]:
    """The first file has no id of its own after the thread's. The others' names begin with their time."""
    return f"{thread}_" in file.name, file.name.removesuffix(".zst")


def _near(path: Path, pattern: str) -> set[Path]:
    """Look beside the file, in the folders of other days, and in the archive."""
    is_dated = len(path.parents) > 3 and all(folder.name.isdigit() for folder in path.parents[:3])
    root = path.parents[3] if is_dated else path.parent
    roots = [root.with_name(name) for name in FOLDERS] if root.name in FOLDERS else [root]
    places = ("", "[0-9]*/[0-9]*/[0-9]*/")
    return {file for folder in roots for place in places for file in folder.glob(place + pattern)}
