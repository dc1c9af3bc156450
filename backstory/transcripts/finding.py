"""Finds the files that may be transcripts."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from backstory.transcripts.readers import READERS

SAMPLE = Path(__file__).with_name("sample.jsonl")
SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonl.zst", ".zip")
NEVER_HOLD_TRANSCRIPTS = {".git", ".venv", "node_modules", "tool-results"}
DATABASES = [pattern for reader in READERS for pattern in reader.databases]
BOOKKEEPING = [pattern for reader in READERS for pattern in reader.bookkeeping]


def usual_places() -> list[Path]:
    """The folders and files in which this machine's agents keep their sessions."""
    return [place for reader in READERS for place in reader.usual_places() if place.exists()]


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
        yield from filter(_may_be_a_transcript, (Path(folder, name) for name in sorted(names)))
    # Passed on as if they were files, so that they fail where failures are reported.
    yield from (Path(error.filename) for error in unreadable)


def _may_be_a_transcript(file: Path) -> bool:
    if file.name.lower().endswith(SUFFIXES):
        return not any(map(file.match, BOOKKEEPING))
    return any(map(file.match, DATABASES))
