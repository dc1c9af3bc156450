"""Recognises Backstory's own output in a transcript. Stored again, it would be found twice and vouch for itself."""

import re
from typing import Any

from backstory.common.records import Record, text_of
from backstory.transcripts import shell

LEFT_OUT = "[Backstory's output is left out]"
# The subcommands that print stored text. The brief does too, but it comes in its tag.
QUOTING = ("search", "sessions", "show", "why", "memories", "promotions", "maintain", "export", "erase")

_TOOLS = (
    "search_sessions|expand_citation|list_sessions|get_session|recall|remember|correct_memory|propose_promotion|why"
)
# Each agent joins the server's name to the tool's in its own way. Without it, the tool is another program's.
_TOOL_NAME = re.compile(rf"mcp__backstory__.*|.*backstory[\W_]+(?:{_TOOLS})", re.IGNORECASE)
# Our headings and table rows hold a time to the minute, between tabs or double spaces. Stored text follows, indented.
_HEADING = re.compile(r"(?:\A|\A\d+\. |\t|  )\d{4}-\d\d-\d\d \d\d:\d\d(?:\t|  |\Z)|\AOpen a hit: |\ANothing found\.")
# `show` and `why` first name the session, in columns.
_INTRODUCTION = re.compile(r"\A\Z|\A    |\S  ++\S|\AWorking memory")


class OwnOutput:
    """Follows one file's tool calls, to know what to keep of their results."""

    def __init__(self) -> None:
        self._wholly_ours: set[str] = set()
        self._partly_ours: dict[str, list[shell.Run]] = {}

    def kept_of_call(self, call: Record) -> Record | None:
        call_id = call["tool_use_id"]
        self._wholly_ours.discard(call_id)
        self._partly_ours.pop(call_id, None)
        command = _command_of(call)
        runs, does_more = shell.parse(command)
        if is_our_tool(call["tool_name"]) or (runs and not does_more):
            self._wholly_ours.add(call_id)
            return None  # A kept query would be the best hit for itself.
        if "tools.mcp__backstory__" in command:  # A script that calls our tools prints their answers in any form.
            self._wholly_ours.add(call_id)
        elif quoting := [run for run in runs if run.subcommand in QUOTING]:
            self._partly_ours[call_id] = quoting
        return call

    def kept_of_result(self, result: Record) -> Record | None:
        if result["tool_use_id"] in self._wholly_ours:
            return None
        if not (runs := self._partly_ours.get(result["tool_use_id"])):
            return result
        rest = _without_our_lines(result["tool_result"], runs)
        if any(run.is_reshaped for run in runs) or rest == result["tool_result"]:
            # Our lines can't be told from the others, so the output stays only if there may be none of ours.
            may_not_have_run = all(run.is_conditional and not run.is_reshaped for run in runs)
            rest = rest if result["is_error"] or may_not_have_run else LEFT_OUT
        return result | {"tool_result": rest}


def is_our_tool(name: str) -> bool:
    return bool(_TOOL_NAME.fullmatch(name[-200:]))


def _without_our_lines(output: str, runs: list[shell.Run]) -> str:
    has_introduction = any(run.subcommand in ("show", "why") for run in runs)
    kept: list[str] = []
    is_ours = False
    for line in output.split("\n"):
        was_ours, is_ours = is_ours, bool(_HEADING.search(line)) or (is_ours and line[:4] in ("", "    "))
        if not is_ours:
            kept.append(line)
        elif not was_ours:
            while has_introduction and kept and (kept[-1] == LEFT_OUT or _INTRODUCTION.search(kept[-1])):
                kept.pop()
            kept.append(LEFT_OUT)
    return "\n".join(kept)


def _command_of(call: Record) -> str:
    """Return the shell command or script that a tool call runs, if it runs one."""
    arguments: Any = call["tool_input"]
    if isinstance(arguments, dict):
        arguments = arguments.get("command") or arguments.get("cmd")
    match arguments:
        case [_, "-c" | "-lc", str(command)] | str(command):
            return "" if command.startswith("*** Begin Patch") else command
        case [program, *_] if program != "apply_patch":
            return " ".join(map(text_of, arguments))
    return ""
