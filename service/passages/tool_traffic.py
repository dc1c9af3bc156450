"""A tool's call or result as text to search, arranged by what the tool was called for."""

from typing import NamedTuple, Self

from service.actions.edits import OLD_FIELDS, edits_by_tool
from service.actions.purposes import Purpose, plan_in, purpose_of
from service.actions.reading import arguments_in, command_in
from service.foundation.content import Json, lines_of, shortened
from service.passages.genres import Genre

HEADING_CHARS = 120
_GENRES = {  # of the call, and of its result
    Purpose.PLAN: (Genre.PLAN, Genre.ROUTINE),
    Purpose.RUN: (Genre.COMMAND, Genre.OUTPUT),
    Purpose.POLL: (Genre.ROUTINE, Genre.OUTPUT),
    Purpose.EDIT: (Genre.EDIT, Genre.ROUTINE),
    Purpose.LOOK: (Genre.READING, Genre.READING),
    Purpose.KEEP_BOOKS: (Genre.ROUTINE, Genre.ROUTINE),
    Purpose.OTHER: (Genre.EXCHANGE, Genre.EXCHANGE),
}
_IN_ITS_PLACE = ("command", "cmd", "input", "description", "cwd", "workdir")


class Wording(NamedTuple):
    genre: Genre
    text: str
    heading: str = ""  # a line to put above each piece of the text, saying what it belongs to


class Call(NamedTuple):
    tool: str
    given: object  # its input, as the record has it
    arguments: Json
    purpose: Purpose

    @classmethod
    def of(cls, record: Json) -> Self:
        tool, arguments = "\n".join(lines_of(record.get("tool_name"))), arguments_in(record.get("tool_input"))
        return cls(tool, record.get("tool_input"), arguments, purpose_of(tool, arguments))

    def wording(self) -> Wording:
        genre = _GENRES[self.purpose][0]
        if self.purpose is Purpose.PLAN:
            return Wording(genre, plan_in(self.tool, self.arguments))
        if self.purpose is Purpose.RUN:
            # Numbers among a shell's arguments are time-outs and the like.
            others = {name: each for name, each in self.arguments.items() if name not in _IN_ITS_PLACE}
            others = {name: each for name, each in others.items() if not isinstance(each, int | float)}
            return Wording(genre, _joined(self.arguments.get("description"), command_in(self.arguments), others))
        if self.purpose is Purpose.EDIT and len(edits := list(edits_by_tool(self.tool, self.arguments))) == 1:
            heading = f"{self.tool} {edits[0].path}"
            if len(heading) <= 2 * HEADING_CHARS:
                return Wording(genre, self._changes(edits[0].path), heading)
        return Wording(genre, _joined(self.tool, self.given))

    def _changes(self, path: str) -> str:
        """What was written comes before what it replaced."""
        parts = {name: part for name, part in self.arguments.items() if part != path and not isinstance(part, bool)}
        replaced = {name: parts.pop(name) for name in OLD_FIELDS if name in parts}
        return _joined(list(parts.values()), replaced)


def wording_of_result(record: Json, call: Call | None) -> Wording:
    """`call` is None if the result's call is not known."""
    purpose = call.purpose if call else Purpose.OTHER
    genre = Genre.FAILURE if record.get("is_error") else _GENRES[purpose][1]
    text = _joined(record.get("tool_result"))
    if call and text and purpose is Purpose.RUN:
        return Wording(genre, text, f"$ {shortened(command_in(call.arguments), HEADING_CHARS)}")
    return Wording(genre, text)


def _joined(*values: object) -> str:
    return "\n".join(lines_of(list(values))).strip()
