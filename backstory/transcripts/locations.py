"""Where agents keep their files."""

import os
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path

SAMPLE = Path(__file__).with_name("sample.jsonl")
SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonl.zst", ".zip")
NEVER_HOLD_TRANSCRIPTS = {".git", ".venv", "node_modules", "tool-results"}


def claude_folder() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def codex_folder() -> Path:
    return _folder("CODEX_HOME", Path.home() / ".codex")


def usual_folders() -> list[Path]:
    folders = [
        claude_folder() / "projects",
        codex_folder() / "sessions",
        codex_folder() / "archived_sessions",
        _folder("COPILOT_HOME", Path.home() / ".copilot") / "session-state",
        *sorted(_folder("GEMINI_CLI_HOME", Path.home()).glob(".gemini/tmp/*/chats")),
    ]
    return [folder for folder in folders if folder.is_dir()]


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield each path that is no folder, and whatever in the folders could be a transcript."""
    for path in paths:
        if not path.is_dir():
            yield path
        else:
            yield from _files_under(path)


def _files_under(top: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    # Links are followed, but neither in a circle nor up to a folder that holds the one that was asked for.
    visited = {str(folder) for folder in top.resolve().parents}
    for folder, subfolders, names in os.walk(top, onerror=unreadable.append, followlinks=True):
        if (real_folder := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real_folder)
        subfolders[:] = sorted(set(subfolders) - NEVER_HOLD_TRANSCRIPTS)
        files = (Path(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIXES))
        yield from filterfalse(_is_bookkeeping, files)
    # Passed on as if they were files, so that they fail where failures are reported.
    yield from (Path(error.filename) for error in unreadable)


def _is_bookkeeping(file: Path) -> bool:
    """Claude Code keeps other files among its subagents' transcripts, such as a workflow's journal."""
    return file.match("subagents/workflows/*/journal.jsonl") or file.match("agent-*.meta.json")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()
