"""The Markdown mirror's files. The server and `backstory export` both write them with this."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

FRONT_MATTER = ("uid", "scope", "status", "created_at", "importance", "confidence", "pinned", "source", "entities")
LONGEST_NAME = 200
# Only files named like a memory are ever removed, so people's own notes can share the folder.
_OUR_FILE = re.compile(r"(mem_[0-9a-f]{24})\.md")
_UNFINISHED = ".backstory-unfinished-"


def folder_name(name: str) -> str:
    """Any text as one harmless path component, which no other text shares."""
    quoted = re.sub(r"^\.", "%2E", quote(name, safe=""))
    if len(quoted) > LONGEST_NAME:
        return f"{quoted[:LONGEST_NAME]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return quoted


def scope_folder(scope: str, principal: str) -> str:
    return folder_name(f"user-{principal}" if scope == "user" else scope.replace(":", "-", 1))


def file_of(folder: Path, uid: str) -> Path:
    return folder / f"{uid}.md"


def mirrored_uids(folder: Path) -> set[str]:
    return {match[1] for path in folder.glob("*.md") if (match := _OUR_FILE.fullmatch(path.name))}


def write_memory(folder: Path, memory: Mapping[str, Any]) -> None:
    """A reader sees the old file or the new one, never part of one."""
    # JSON values are valid YAML, and keep any text on one line.
    fields = (f"{name}: {_as_json(memory[name])}" for name in FRONT_MATTER)
    path, text = file_of(folder, memory["uid"]), "\n".join(["---", *fields, "---", "", memory["content"], ""]).encode()
    with suppress(FileNotFoundError):
        if path.read_bytes() == text:
            return
    with tempfile.NamedTemporaryFile(dir=folder, prefix=_UNFINISHED, delete=False) as file:
        file.write(text)
    unfinished = Path(file.name)
    unfinished.chmod(folder.stat().st_mode & 0o666)
    unfinished.replace(path)


def remove_memories(folder: Path, uids: Iterable[str]) -> int:
    """Return how many had a file. What a killed writer left goes too, since it may hold one of them."""
    files = [path for uid in uids if (path := file_of(folder, uid)).exists()]
    for path in [*files, *folder.glob(f"{_UNFINISHED}*")]:
        path.unlink(missing_ok=True)
    return len(files)


def _iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


# `json.dumps` with options would make an encoder for each field of each memory.
_as_json = json.JSONEncoder(ensure_ascii=False, default=_iso).encode
