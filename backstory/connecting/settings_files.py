"""Edits to files that belong to someone else: whatever is not ours stays as it is."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from backstory.connecting.agent import Change
from backstory.errors import BackstoryError


@dataclass
class Edit:
    path: Path
    before: str
    after: str  # Empty when nothing is left, and the file goes.

    def save(self, *, private: bool) -> None:
        """Replace the file in one step, since a running agent may read it at any time."""
        target = self.path.resolve()  # Settings are often a link into a repository of dotfiles.
        try:
            if not self.after and not self.path.is_symlink():
                target.unlink()
                return
            target.parent.mkdir(parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
            with os.fdopen(descriptor, "wb") as file:
                file.write((self.after or ("{}\n" if target.suffix == ".json" else "")).encode())
            if target.exists() and not private:  # A draft is for its owner alone.
                Path(draft).chmod(target.stat().st_mode)
            Path(draft).replace(target)
        except OSError as error:
            raise BackstoryError(f"{self.path} can't be written ({error.strerror}).") from None


def edit_of(path: Path, change: Change) -> Edit | None:
    """Work out what `change` makes of a JSON or TOML file, or return None if it leaves the file as it is."""
    load = tomlkit.parse if path.suffix == ".toml" else _load_json
    try:
        before = path.read_bytes().decode() if path.exists() else ""
        if isinstance(change, str):
            return Edit(path, before, change) if change != before else None
        text = before.removeprefix("\ufeff")
        settings = load(text)
        change(settings)
    except (OSError, ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise BackstoryError(f"{path} can't be read ({error}), so nothing was changed.") from None
    except (TypeError, AttributeError):
        raise BackstoryError(f"{path} is not laid out as the agent's settings are, so nothing was changed.") from None
    if settings == load(text):
        return None
    after = tomlkit.dumps(settings) if path.suffix == ".toml" else _dump_json(settings, like=text)
    if "\r\n" in text:
        after = re.sub(r"\r?\n", "\r\n", after)
    return Edit(path, before, before.removesuffix(text) + after if after.strip() else "")


def _load_json(text: str) -> Any:
    return json.loads(text) if text.strip() else {}


def _dump_json(settings: Any, like: str) -> str:
    indent = re.search(r"^[ \t]+", like, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)
    # Half of a surrogate pair, as in a prompt that the agent cut short, has to go back as an escape.
    text = text.encode(errors="backslashreplace").decode()
    return text + ("" if like.endswith("}") else "\n") if settings else ""
