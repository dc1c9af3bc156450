"""The files that a tool's call changes, and the lines that it adds to each."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from service.actions.shell import Step, unquoted
from service.foundation.content import Json

_EDITING_TOOL = re.compile("edit|write(?!_?(todo|stdin|bash))|create|replace", re.IGNORECASE)
_PATH_FIELDS = (
    *("file_path", "filePath", "notebook_path", "target_file", "target_notebook", "absolute_path", "absolutePath"),
    *("relativeWorkspacePath", "path"),
)
_NEW_FIELDS = (
    *("new_string", "newString", "new_str", "newText", "new_text", "new_source", "code_edit"),
    *("content", "contents", "file_text"),
)
OLD_FIELDS = ("old_string", "oldString", "old_str", "oldText", "old_text")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_PLAIN_PATH = re.compile(r"[\w./@+~\[\]-]+")


class Edit(NamedTuple):
    path: str
    added: list[str]


def edits_by_tool(tool: str, arguments: Json) -> Iterator[Edit]:
    if _EDITING_TOOL.search(tool) and (path := _first_text(arguments, _PATH_FIELDS)):
        if arguments.get("command") != "view":
            parts = arguments["edits"] if isinstance(arguments.get("edits"), list) else [arguments]
            yield Edit(path, [line for part in parts if isinstance(part, dict) for line in _new_lines(part)])
    elif "patch" in tool.lower():
        for text in arguments.values():
            yield from edits_by_patch(text) if isinstance(text, str) else ()


def edits_by_patch(patch: str) -> Iterator[Edit]:
    """In the format of Codex's `apply_patch`."""
    _, *parts = _PATCHED_FILE.split(patch)
    for path, body in zip(parts[::2], parts[1::2], strict=True):
        yield Edit(path.strip(), [line[1:] for line in body.split("\n") if line.startswith("+")])


def edits_by_step(step: Step) -> Iterator[Edit]:
    """The shell's usual ways of writing a source file. What any other program writes can't be known."""
    program, *arguments = map(unquoted, step.words)
    paths = [each for each in arguments if not each.startswith("-") and _PLAIN_PATH.fullmatch(each)]
    if program == "apply_patch":
        yield from edits_by_patch(step.here_document or "\n".join(arguments))
    elif step.here_document is not None and program in ("cat", "tee"):
        path = step.writes_to if program == "cat" else next(iter(paths), None)
        if path and _PLAIN_PATH.fullmatch(path):
            yield Edit(path, step.here_document.split("\n"))
    elif program in ("sed", "perl") and any(re.match(r"-\w{0,3}i", each) for each in arguments):
        yield from (Edit(path, []) for path in paths if re.search(r"\.[A-Za-z]\w*\Z", path))
    elif program == "git" and arguments[:1] in (["mv"], ["rm"]) and "--cached" not in arguments:
        yield from (Edit(path, []) for path in paths[1:])


def _new_lines(replacement: Json) -> list[str]:
    """An edit repeats the lines around its change, and did not write those."""
    old = {line.strip() for line in _first_text(replacement, OLD_FIELDS).split("\n")}
    return [line for line in _first_text(replacement, _NEW_FIELDS).split("\n") if line.strip() not in old]


def _first_text(arguments: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((arguments[name] for name in names if isinstance(arguments.get(name), str)), "")
