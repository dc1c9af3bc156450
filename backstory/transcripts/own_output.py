"""Recognises Backstory's own output in a transcript. Stored again, it would be found twice and vouch for itself."""

import re
from typing import Any

from backstory.transcripts.records import Record, text_of

INJECTED_TAGS = ("backstory-brief", "backstory-hint")

_TOOLS = "search_sessions|expand_citation|list_sessions|get_session|recall|remember|correct_memory|propose_promotion"
# Each agent joins the server's name to the tool's in its own way. Without it, the tool is another program's.
_TOOL_NAME = re.compile(rf"mcp__backstory__.*|.*backstory[\W_]+(?:{_TOOLS}|why)", re.IGNORECASE)
_PROGRAM = re.compile(r"backstory[\"']?[ \t]+[a-z-]")
_BEFORE_A_PROGRAM = re.compile(
    r"""(?: \A | [;&|(`\n] | -l?c\s+["']? | cmd["']?:\s*["'] | \b(?:do|then|if|run|uvx|exec|xargs|sudo|env|time)\s
          | python[\d.]*\s(?:-\w\s)*-m\s | \btimeout\s+\w+\s )
        \s*+ (?:\w++=\S*+\s++)*+ ["']?(?:[\w.~$/-]*/)? \Z""",
    re.VERBOSE,
)


def calls_backstory(call: Record) -> bool:
    if _TOOL_NAME.fullmatch(call["tool_name"][-200:]):
        return True
    command = command_of(call)
    return "tools.mcp__backstory__" in command or any(
        _BEFORE_A_PROGRAM.search(command[max(0, program.start() - 200) : program.start()])
        for program in _PROGRAM.finditer(command)
    )


def command_of(call: Record) -> str:
    """Return the shell command or script that a tool call runs, if it runs one."""
    arguments: Any = call["tool_input"]
    if isinstance(arguments, dict):
        arguments = arguments.get("command") or arguments.get("cmd")
    return " ".join(map(text_of, arguments)) if isinstance(arguments, list) else text_of(arguments)
