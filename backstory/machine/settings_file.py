"""`.backstory.toml`, in which a folder names its project, stays private or opts out."""

import os
from pathlib import Path
from typing import NamedTuple

from backstory.errors import BackstoryError

SETTINGS_FILE = ".backstory.toml"

_TYPES = {"project": str, "capture": bool, "share": bool}


class Settings(NamedTuple):
    folder: Path
    project: str | None = None
    capture: bool = True
    share: bool | None = None


def settings_in(folder: Path) -> Settings | None:
    file = folder / SETTINGS_FILE
    if not os.path.isfile(file):  # noqa: PTH113 (unlike Path's, it takes a folder that is closed to us for empty)
        return None
    import tomllib  # here, because most hooks meet no such file

    try:
        settings = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BackstoryError(f"{file} can't be read: {error}") from None
    # A misspelt opt-out must stop the capture, not let it through.
    if any(type(value) is not _TYPES.get(name) for name, value in settings.items()):
        raise BackstoryError(f'{file} may hold only `project = "name"`, `capture = false` and `share = true|false`.')
    return Settings(folder, **settings)
