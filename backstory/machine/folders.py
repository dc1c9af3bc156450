"""A folder that a transcript names, which may be gone, or on another machine."""

import ntpath
import os
import re
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from backstory.machine.repository import repository_around
from backstory.machine.settings_file import Settings, settings_in


class Folder:
    def __init__(self, name: str) -> None:
        self.path = _one_spelling(name)
        self.repository = repository_around(self.path) if isinstance(self.path, Path) else None
        self.lineage = [self.path, *self.path.parents]  # The nearest comes first.
        if self.repository:
            # A settings file that git ignores is only in the main checkout, yet speaks for its worktrees too.
            twin = self.repository.main_checkout / self.path.relative_to(self.repository.checkout)
            self.lineage = list(dict.fromkeys([*self.lineage, twin, *twin.parents]))

    def settings(self) -> list[Settings]:
        """The files that speak for it, the nearest first."""
        return [found for place in self.lineage if isinstance(place, Path) and (found := settings_in(place))]


def key_of(path: PurePath) -> str:
    """What notes about a folder go by. Windows ignores case."""
    return str(path).lower() if isinstance(path, PureWindowsPath) else str(path)


def _one_spelling(name: str) -> PurePath:
    """A `Path` if it is one of this machine's. A relative path, or another system's, says nothing about it."""
    if is_from_windows := bool(re.match(r"[A-Za-z]:[\\/]|\\\\|//\?/", name)):
        name = ntpath.normpath(name.replace("/", "\\").replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\"))
        name = name[0].upper() + name[1:]
    if is_from_windows if os.name == "nt" else name.startswith("/"):
        return Path(os.path.realpath(name))
    return PureWindowsPath(name) if is_from_windows else PurePosixPath(name)
