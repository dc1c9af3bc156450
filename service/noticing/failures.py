"""One failure, and what the agent has done since."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

from service.actions.kinds import Finished, Ran
from service.actions.paths import relative_to
from service.foundation.content import Json
from service.noticing.errors import ErrorLine, Fault
from service.noticing.invocations import Invocation
from service.noticing.remedies import prepares
from service.noticing.sightings import Seen, Sighting, mark_of_call, matter_of

MOST_LISTED = 5
FOLDERS_OF_A_PLACE = 2


@dataclass
class OpenFailure:
    sequence: int
    error_sequence: int
    at: str | None
    mark: int | None
    words: list[str]
    folder: str
    error: str
    fault: Fault
    is_tool: bool = False  # the agent's own, and not a shell command
    tests_failed: bool = False
    place: str = ""  # the folder of the repository that the error's path lay under
    # What has happened since.
    commands: int = 0
    errands: list[Json] = field(default_factory=list)  # the steps that did something, and are no usual preparation
    changed: list[str] = field(default_factory=list)
    preparations: list[Json] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)  # both sorts, as they were typed
    did_harm: bool = False
    explanation: str = ""

    @classmethod
    def of(cls, action: Finished, culprit: Invocation, line: ErrorLine, checkouts: Sequence[str] = ()) -> Self:
        where = action.sequence, action.result_sequence, action.at.isoformat() if action.at else None
        mark, is_tool = mark_of_call(action.call_id), not isinstance(action, Ran)
        folders = (relative_to(line.path, checkouts) or "").split("/")[:-1] if line.path else []
        place = "/".join(folders[:FOLDERS_OF_A_PLACE])
        words, folder = list(culprit.words), culprit.folder
        return cls(*where, mark, words, folder, line.text, line.fault, is_tool, line.tests_failed, place)

    @cached_property
    def invocation(self) -> Invocation:
        return Invocation(self.words, self.folder)

    @property
    def line(self) -> ErrorLine:
        return ErrorLine(self.error, self.fault, self.tests_failed)

    @property
    def matter(self) -> int:
        # A program that complains often gives its own name.
        speaker, colon, _ = self.error.partition(":")
        program = speaker if colon and speaker in self.words else self.invocation.program
        # An option that one subcommand lacks, another may have.
        if self.fault is Fault.BAD_OPTION and (option := f"--{self.line.pattern}") in self.words[1:]:
            program = " ".join([program, *takewhile(str.isalpha, self.words[1 : self.words.index(option)])])
        # A project's tools are reached through many runners.
        is_anyones = self.line.is_anyones or (self.fault is Fault.BAD_OPTION and self.invocation.purpose)
        return matter_of("" if is_anyones else program, self.fault, self.line.pattern)

    def sighting(self, remedy: Json | None = None, last_sequence: int | None = None) -> Sighting:
        details = {**quoted(self.invocation), "line": self.error, "fault": self.fault, "remedy": remedy}
        details |= {"is_tool": self.is_tool, "is_commit": self.invocation.is_a_commit}
        # It went away, with a remedy or without. Otherwise the session left it as it was. Forcing a way past counts as
        # that too, where there is a place to point the next session to.
        was_forced = self.did_harm and bool(self.place)
        details |= {"ended": last_sequence is not None and not was_forced, "tests_failed": self.tests_failed}
        details |= {"is_a_routine": self.invocation.purpose is not None, "place": self.place}
        at, last = datetime.fromisoformat(self.at) if self.at else None, last_sequence or self.error_sequence
        return Sighting(Seen.FAILURE, self.matter, self.sequence, last, at, self.mark, details)

    def note_step(self, step: Invocation) -> None:
        # Whatever works after such a step may do so because the code is different.
        changes_code = "stash" in step.words[:3] or (self.invocation.purpose is not None and step.may_change_code)
        self.did_harm |= step.is_unsafe or changes_code
        noted = quoted(step) | {"form": step.shown_beside(self.invocation)}
        if prepares(step, self.invocation):
            _list(self.preparations, noted)
        elif not step.only_asks and step.words[:2] != ["git", "add"]:
            _list(self.errands, noted)
        else:
            return
        _list(self.steps, step.as_typed)

    def note_change(self, path: str) -> None:
        _list(self.changed, path)


def quoted(invocation: Invocation) -> Json:
    return {"form": invocation.form, "folder": invocation.folder, "command": invocation.matter}


def _list(items: list[Any], item: object) -> None:
    if item not in items and len(items) < MOST_LISTED:
        items.append(item)
