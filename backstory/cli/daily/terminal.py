"""Text for a terminal or a pipe. Whatever came from the server passes through `plain` on its way out."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

from backstory.common.counting import counted
from backstory.presenting.wording import one_line, shortened

INDENT = "    "
WIDEST_TEXT = 120
NARROWEST_COLUMN = 30

# Control characters drive a terminal, and bidirectional overrides make text read as other text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Note(str):
    """A remark about the output. It goes to stderr, so that a pipe gets only what was asked for."""


def is_terminal() -> bool:
    return sys.stdout.isatty()


def plain(text: object) -> str:
    """Spell out the characters that a terminal would act on. Dropping them would hide what is stored."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def label(text: object) -> str:
    return one_line(plain(text))


def style(text: str, **how: Any) -> str:
    wanted = is_terminal() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(text, **how) if wanted and text else text


def heading(first: str, *details: object) -> str:
    rest = "  ".join(label(detail) for detail in details if detail)
    return f"{style(label(first), bold=True)}  {style(rest, dim=True)}".rstrip()


def hint(text: str) -> Note:
    return Note(style(plain(text), dim=True))


def warning(text: str) -> Note:
    return Note(style(plain(text), fg="yellow"))


def quoted(text: str) -> str:
    """Stored text, indented so that it can't pass for a line of ours, and wrapped in a terminal."""
    lines = plain(text).strip("\n").split("\n")
    if is_terminal():
        width = max(min(_columns(), WIDEST_TEXT) - len(INDENT), NARROWEST_COLUMN)
        lines = [part for line in lines for part in textwrap.wrap(line, width, break_on_hyphens=False) or [""]]
    return "\n".join(INDENT + line if line else "" for line in lines)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned in a terminal, where the last column is cut to fit. A pipe gets whole cells and tabs, and no header."""
    cells = [[label(cell) if cell not in (None, "") else "-" for cell in row] for row in rows]
    if not is_terminal():
        yield from ("\t".join(row) for row in cells)
    elif cells:
        widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)][:-1]
        room = max(_columns() - sum(widths) - 2 * len(widths), NARROWEST_COLUMN)
        for row in [header, *cells]:
            line = "  ".join([*map(str.ljust, row, widths), shortened(row[-1], room)])
            yield style(line, dim=True) if row is header else line


def facts(**values: object) -> Iterator[str]:
    shown = {name.replace("_", " "): label(value) for name, value in values.items() if value not in (None, "")}
    width = max(map(len, shown), default=0)
    return (f"{style(name.ljust(width), dim=True)}  {value}" for name, value in shown.items())


def when(timestamp: str | None) -> str:
    """In the reader's time zone."""
    if not timestamp:
        return ""
    try:
        return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M")
    except (OverflowError, OSError, ValueError):  # the first or last day that a date can hold, or Windows before 1970
        return timestamp


def tally(counts: Mapping[str, Any]) -> str:
    """The counts that are not zero, as `events: 3, promoted copies: 1`."""
    return ", ".join(f"{label(kind).replace('_', ' ')}: {count:,}" for kind, count in counts.items() if count)


def duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")


def _columns() -> int:
    return shutil.get_terminal_size().columns
