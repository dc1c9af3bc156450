"""Writes a command so that the shell through which an agent runs its hooks gets each word as it is."""

import re
import shlex
import sys


def for_bash(words: list[str]) -> str:
    return shlex.join(_with_forward_slashes(words))


def for_powershell(words: list[str]) -> str:
    words = _with_forward_slashes(words)
    # Most commands need no quotes, and then run in cmd and Git Bash too, which an agent may have been set to use.
    if all(map(_is_plain, words)):
        return " ".join(words)
    # Without `&`, PowerShell would print a quoted program's name. It takes curly quotes for quotes too.
    quoted = (
        word if _is_plain(word) else "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'" for word in words
    )
    return " ".join(["&", *quoted])


def for_usual_shell(words: list[str]) -> str:
    return for_powershell(words) if sys.platform == "win32" else for_bash(words)


def _is_plain(word: str) -> bool:
    return bool(re.fullmatch(r"[\w:/.-]+", word))


def _with_forward_slashes(words: list[str]) -> list[str]:
    """Windows takes them too, and no shell takes them for an escape."""
    return [word.replace("\\", "/") for word in words] if sys.platform == "win32" else words
