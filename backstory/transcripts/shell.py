"""Finds where a shell command runs `backstory`, and whether it does anything else."""

import re
from typing import NamedTuple

_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?\s?["']?(\w{1,40})["']?(.*)(?s:.*?)(?:^\t*\1$|\Z)""", re.MULTILINE)
_QUOTED = re.compile(r"""\\.|'[^']*+'?|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_BEFORE_A_SCRIPT = re.compile(r"""(?:sh -l?c|cmd["']?:)\s*\Z""")
_BETWEEN_STEPS = re.compile(r"(&&|\|\||[;\n]|(?<![>|])&(?!>))")
_PROGRAM = re.compile(r"backstory[ \t]+([a-z-]+)")
_BEFORE_A_PROGRAM = re.compile(
    r"""(?: \A | [|(`{] | sh\s-l?c\s | \b(?:do|then|else|if|run|uvx|exec|xargs|sudo|env|time)\s
          | python[\d.]*\s(?:-\w\s)*-m\s | \btimeout\s+\w+\s )
        \s*+ (?:\w++=\S*+\s++)*+ (?:[\w.~$/-]*/)? \Z""",
    re.VERBOSE,
)
_PRINTS_NOTHING_NEW = re.compile(
    r"\s*+(?:(?:cd|export|set|source|sleep|echo|true|for|done|fi|text)\b|\. |#|\w+=\S*+\s*+\Z|[,)}]|\Z"
    r"|(?:\w+ \w+ = )?await tools\.exec_command|(?:\S*/)?\w*sh -l?c\s*\Z)"
)
_RESHAPED = re.compile(r"--json|\|(?!\s*(?:head|cat|tee)\b)")


class Run(NamedTuple):
    """One run of `backstory`."""

    subcommand: str
    is_conditional: bool
    is_reshaped: bool  # Its output is not in the lines that it prints for people.


class Command(NamedTuple):
    runs: list[Run]
    does_more: bool


def parse(command: str) -> Command:
    if "backstory" not in command:
        return Command([], does_more=True)
    pieces = _BETWEEN_STEPS.split(_without_data(command))
    runs, does_more = [], False
    for joint, step in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        if program := next((found for found in _PROGRAM.finditer(step) if _is_run(found)), None):
            is_reshaped = bool(_RESHAPED.search(step, program.end()))
            runs.append(Run(program[1], is_conditional=joint in ("&&", "||"), is_reshaped=is_reshaped))
        elif not _PRINTS_NOTHING_NEW.match(step):
            does_more = True
    return Command(runs, does_more)


def _is_run(program: re.Match[str]) -> bool:
    return bool(_BEFORE_A_PROGRAM.search(program.string[max(0, program.start() - 200) : program.start()]))


def _without_data(command: str, *, is_nested: bool = False) -> str:
    """Blank what is quoted, such as a commit's message, unless a shell will run it."""

    def unquoted(found: re.Match[str]) -> str:
        content = found[0][1:-1]
        if not is_nested and _BEFORE_A_SCRIPT.search(found.string[max(0, found.start() - 20) : found.start()]):
            return f";{_without_data(content, is_nested=True)};"
        if content.endswith("/backstory"):
            return "backstory"
        return content if found[0].startswith('"$(') else "_"

    return _QUOTED.sub(unquoted, _HERE_DOCUMENT.sub(r"\2", command.replace("\\\n", " ")))
