"""Small facts that this machine remembers about its folders.

Each fact is a file of its own, so that hooks that run together need no lock, and a look-up needs no database.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from backstory.errors import BackstoryError
from backstory.machine.home import home_folder

NOTES_FOLDER = "projects"


class Notes:
    def __init__(self, topic: str) -> None:
        self._folder = home_folder() / NOTES_FOLDER / topic

    def get(self, key: str) -> Any:
        note = _read(self._file(key))
        return note and note[1]

    def items(self) -> list[tuple[str, Any]]:
        return sorted(filter(None, map(_read, self._folder.glob("*.json"))), key=lambda note: note[0])

    def put(self, key: str, value: object) -> None:
        if self.get(key) == value:
            return
        draft = self._folder / f"{os.urandom(8).hex()}.draft"
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            draft.write_text(json.dumps([key, value]))
            draft.replace(self._file(key))
        except OSError as error:
            raise BackstoryError(f"{self._folder} can't be written ({error.strerror}). Set BACKSTORY_HOME.") from None

    def jot(self, key: str, value: object) -> None:
        """As `put`, for what is noticed in passing. A program that may not write there can still find its project."""
        with suppress(BackstoryError):
            self.put(key, value)

    def remove(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    def _file(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.json"


def _read(file: Path) -> tuple[str, Any] | None:
    if not os.path.isfile(file):  # noqa: PTH113 (unlike Path's, it takes a folder that is closed to us for empty)
        return None
    try:
        key, value = json.loads(file.read_bytes())
    except (OSError, ValueError, TypeError) as error:
        # It may be an opt-out, so nothing goes ahead without it.
        raise BackstoryError(f"{file} can't be read ({error}). Mend or delete it.") from None
    return key, value
