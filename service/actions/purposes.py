"""What a tool is called for, as far as its call alone tells."""

import re
from enum import Enum, auto

from service.actions.edits import edits_by_tool
from service.actions.reading import RUNS_COMMANDS, command_in
from service.actions.shell import Step, steps_of
from service.foundation.content import Json

_LOOKING_TOOL = re.compile(r"read(?:_?(?:many_)?files?)?|view|grep\w*|glob|ls|list_dir\w*|search_file_\w+|toolsearch")
_BOOKKEEPING_TOOL = re.compile(
    r"todo_?(?:write|read)|write_todos|update_plan|task(?:create|update|list|get)|\w*planmode"
)
_POLLING_TOOL = re.compile(r"write_stdin|bashoutput|taskoutput|(?:read|write)_bash")
_LOOKING_PROGRAM = re.compile(r"awk|cat|cd|echo|find|grep|head|jq|ls|nl|printf|pwd|rg|sed|tail|test|tree|true|wc")
_LOOKING_WITH_GIT = ("blame", "diff", "grep", "log", "show", "status")


class Purpose(Enum):
    PLAN = auto()
    RUN = auto()
    POLL = auto()  # collect more of a running command's output
    EDIT = auto()
    LOOK = auto()
    KEEP_BOOKS = auto()
    OTHER = auto()


def purpose_of(tool: str, arguments: Json) -> Purpose:
    name = tool.lower()
    if plan_in(tool, arguments):
        return Purpose.PLAN
    if _POLLING_TOOL.fullmatch(name):
        return Purpose.POLL
    if RUNS_COMMANDS.search(tool) and (command := command_in(arguments)):
        steps = steps_of(command)
        if any(step.words[0] == "apply_patch" for step in steps):
            return Purpose.EDIT
        return Purpose.LOOK if all(map(_only_looks, steps)) else Purpose.RUN
    if any(edits_by_tool(tool, arguments)):
        return Purpose.EDIT
    if _LOOKING_TOOL.fullmatch(name):
        return Purpose.LOOK
    return Purpose.KEEP_BOOKS if _BOOKKEEPING_TOOL.fullmatch(name) else Purpose.OTHER


def plan_in(tool: str, arguments: Json) -> str:
    """The plan that the call proposes, or writes to the agent's own folder of plans."""
    is_saved = "/.claude/plans/" in str(arguments.get("file_path")).replace("\\", "/")
    plan = arguments.get("plan") if tool.lower().endswith("planmode") else is_saved and arguments.get("content")
    return plan.strip() if isinstance(plan, str) else ""


def _only_looks(step: Step) -> bool:
    program, *arguments = step.words
    if step.writes_to or (program in ("sed", "find") and {"-i", "-delete", "-exec"}.intersection(arguments)):
        return False
    if program == "git":
        return bool(arguments) and arguments[0] in _LOOKING_WITH_GIT
    return bool(_LOOKING_PROGRAM.fullmatch(program))
