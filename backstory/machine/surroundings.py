"""What a brief needs to know of the checkout that a session starts in, and what only this machine can check."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from backstory.common.limits import MAX_INSTRUCTIONS_CHARS
from backstory.machine.repository import exists, repository_around

INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md")

_LEARNED_SECTIONS = ("## Pitfalls", "## Commands")
_PATH = re.compile(r"(?<![\w/~.:@-])(?:\./[\w./-]*\w|\w[\w.-]*(?:/[\w.-]+)+\.[A-Za-z]\w{0,5})(?![\w/*-]|\.\w)")
_COMMAND = re.compile(r"`([^`]+)`(?: \(?in ([\w./-]+)/)?")
_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun) run ([\w:-]+)(?: |$)")
_TARGET = re.compile(r"make ([\w-]+)(?: |$)")


class Surroundings:
    def __init__(self, folder: Path) -> None:
        self._repository = repository_around(folder)
        top = self._repository.checkout if self._repository else folder
        self._folders = [each for each in (folder, *folder.parents) if each.is_relative_to(top)]

    def for_the_brief(self) -> dict[str, Any]:
        """The server leaves out what the instructions say, and doesn't keep them."""
        texts = dict.fromkeys(_text_of(folder / name) for folder in self._folders for name in INSTRUCTION_FILES)
        if instructions := "\n".join(texts).strip()[:MAX_INSTRUCTIONS_CHARS]:
            from backstory.redaction import redact  # here, because a hook has few milliseconds to spare

            instructions = redact(instructions)[:MAX_INSTRUCTIONS_CHARS]
        return {"branch": self._repository and self._repository.branch(), "instructions": instructions or None}

    def marked(self, brief: str) -> str:
        """Say which of the project's memories name a file or a script that is no longer in the checkout."""
        if not self._repository:
            return brief
        lines, heading = [], ""
        for line in brief.split("\n"):
            heading = line if line.startswith("## ") else heading
            is_learned = heading.startswith(_LEARNED_SECTIONS) and line.startswith("- ")
            # A pitfall's first half is about what failed, which may well be that something is missing.
            gone = self._gone(line.rpartition('". ')[2]) if is_learned or re.match(r"- \[[\d-]+, project", line) else []
            lines.append(f"{line} [not in this checkout: {', '.join(gone)}]" if gone else line)
        return "\n".join(lines)

    def _gone(self, text: str) -> list[str]:
        top, commands = self._folders[-1], _COMMAND.findall(text)
        places = [*self._folders, *(top / folder for _, folder in commands if folder)]
        paths = [path for path in _PATH.findall(text) if not re.match(r"[\w-]+(?:\.[a-z]+)+/", path)]  # not addresses
        gone = [path for path in paths if not any(exists(place / path) for place in places)]
        gone += [command for command, folder in commands if _has_no_script(top / folder, command)]
        return list(dict.fromkeys(gone))


def _has_no_script(folder: Path, command: str) -> bool:
    """Only where it is sure: a Makefile that includes others, or has patterns, may have any target."""
    if script := _SCRIPT.match(command):
        with suppress(ValueError, AttributeError, TypeError):
            return script[1] not in json.loads(_text_of(folder / "package.json") or "{}").get("scripts", {})
    if (target := _TARGET.match(command)) and (makefile := _text_of(folder / "Makefile")):
        return not re.search(rf"^-?include |^\S*[%$].*:|^(?:[\w-]+ +)*{target[1]}(?: +[\w-]+)* *:", makefile, re.M)
    return False


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    return ""
