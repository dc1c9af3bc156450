"""Follows each failed command until it works, to see what made the difference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from service.actions.kinds import Action, Answered, Changed, Finished, Ran, Used
from service.actions.paths import relative_to
from service.foundation.content import Json, shortened
from service.noticing.culprits import judge
from service.noticing.errors import ErrorLine, Fault, error_line
from service.noticing.invocations import Invocation, invocations_of
from service.noticing.remedies import How, narrows_a_check, prepares, relation, rewording
from service.noticing.sightings import Seen, Sighting, mark_of_call, matter_of

MOST_OPEN = 8
COMMANDS_TO_A_REMEDY = 8  # anything later may have worked for some other reason
COMMANDS_TO_A_FIX = 40
MOST_LISTED = 5
EXPLANATION_CHARS = 400
_IN_THE_CODE = (Fault.UNFORMATTED, Fault.LINT, Fault.CODE)


class Fix(NamedTuple):
    """What was done between an error and the run that no longer gave it."""

    matter: int
    error_sequence: int
    last_sequence: int
    text: str = ""  # empty when the error is first seen
    is_general: bool = False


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
    # What has happened since.
    commands: int = 0
    changed: list[str] = field(default_factory=list)
    preparations: list[Json] = field(default_factory=list)
    did_harm: bool = False
    explanation: str = ""

    @classmethod
    def of(cls, action: Finished, culprit: Invocation, line: ErrorLine) -> "OpenFailure":
        where = action.sequence, action.result_sequence, action.at.isoformat() if action.at else None
        mark, is_tool = mark_of_call(action.call_id), not isinstance(action, Ran)
        return cls(*where, mark, list(culprit.words), culprit.folder, line.text, line.fault, is_tool)

    @cached_property
    def invocation(self) -> Invocation:
        return Invocation(self.words, self.folder)

    @property
    def line(self) -> ErrorLine:
        return ErrorLine(self.error, self.fault)

    @property
    def matter(self) -> int:
        # A missing program is missing whoever calls it, and a program that complains often gives its own name.
        speaker, colon, _ = self.error.partition(":")
        program = speaker if colon and speaker in self.words else self.invocation.program
        is_anyones = self.fault in (Fault.MISSING, Fault.UNFORMATTED)
        return matter_of("" if is_anyones else program, self.fault, self.line.pattern)

    def sighting(self, remedy: Json | None = None, last_sequence: int | None = None) -> Sighting:
        details = {**_quoted(self.invocation), "line": self.error, "fault": self.fault, "remedy": remedy}
        details |= {"is_tool": self.is_tool, "is_commit": self.invocation.is_a_commit}
        at, last = datetime.fromisoformat(self.at) if self.at else None, last_sequence or self.error_sequence
        return Sighting(Seen.FAILURE, self.matter, self.sequence, last, at, self.mark, details)

    def note(self, step: Invocation) -> None:
        self.did_harm |= step.is_unsafe
        if prepares(step, self.invocation):
            _list(self.preparations, _quoted(step))

    def remedy(self, how: How, worked: Invocation) -> Json | None:
        if self.changed or self.commands > COMMANDS_TO_A_REMEDY or self.did_harm or worked.is_unsafe:
            return None
        match how:
            # With nothing in between it was chance, and with many steps there is no telling which one mattered.
            case How.AFTER if 0 < len(self.preparations) <= 2:
                return {"how": how, **self.preparations[-1]}
            case How.REWORDED if change := rewording(self.invocation, self.line, worked):
                return {"how": how, **_quoted(worked), "change": change}
            case How.INSTEAD if not narrows_a_check(self.invocation, self.line, worked):
                # That it was given a file may be just what made the difference.
                return {"how": how, **_quoted(worked), "form": worked.shown if worked.purpose else worked.form}
            case How.MENDED | How.ELSEWHERE if worked.folder and self.folder:
                return {"how": how, **_quoted(worked)}
        return None

    def fix_in_words(self, how: How, worked: Invocation) -> str:
        done = [f"changed {', '.join(self.changed)}"] if self.changed else []
        done += [f"ran `{step['form']}`" for step in self.preparations]
        if how is How.AFTER and not done:
            return ""
        manner = {How.ELSEWHERE: f" in {worked.folder or 'another folder'}", How.INSTEAD: " instead"}.get(how, "")
        result = f"`{shortened(' '.join(worked.words), 120)}` worked{manner}."
        summary = f"The agent {' and '.join(done)}; then {result}" if done else result
        return f"{summary} It said: {self.explanation}" if self.explanation else summary


@dataclass
class FailureTracker:
    open: list[OpenFailure] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Json) -> "FailureTracker":
        return cls([OpenFailure(**each | {"fault": Fault(each["fault"])}) for each in stored["open"]])

    def follow(self, action: Action, checkouts: Sequence[str]) -> Iterator[Sighting | Fix]:
        match action:
            case Ran():
                yield from self._command(action, invocations_of(action, checkouts))
            case Used(failed=True) if (line := error_line(action.output, failed=True)) and line.fault is Fault.MISSING:
                yield OpenFailure.of(action, Invocation([action.tool, action.subject], ""), line).sighting()
            case Changed() if path := relative_to(action.path, checkouts):
                for failure in self.open:
                    _list(failure.changed, path)
            case Answered() if len(action.text) > 40:
                for failure in self.open:
                    failure.explanation = failure.explanation or shortened(action.text, EXPLANATION_CHARS)

    def _command(self, ran: Ran, invocations: Sequence[Invocation]) -> Iterator[Sighting | Fix]:
        worked, culprit, line = judge(ran, invocations)
        for each in (each for each in worked if not each.only_looks or " -" in each.form):
            is_quotable = each.purpose and each.folder and not each.is_unsafe
            yield _sighting(ran, Seen.WORKED, each, {**_quoted(each), "purpose": each.purpose} if is_quotable else {})
        # A command that now finds a fault in the code has at least been called in the right way.
        got_further = [culprit] if culprit and line and line.fault in _IN_THE_CODE else []
        for failure in list(self.open):
            yield from self._follow_up(failure, ran, worked + (got_further if failure.fault.is_in_the_call else []))
        if culprit and line:
            if line.fault is Fault.MISSING:
                yield _sighting(ran, Seen.MISSING, culprit, {"line": line.text})
            failure = OpenFailure.of(ran, culprit, line)
            yield failure.sighting()
            yield Fix(failure.matter, ran.result_sequence, ran.result_sequence)
            # If it is the same failure again, what was tried in between didn't help.
            self.open = [*(each for each in self.open if each.matter != failure.matter), failure][-MOST_OPEN:]

    def _follow_up(self, failure: OpenFailure, ran: Ran, steps: Sequence[Invocation]) -> Iterator[Sighting | Fix]:
        failure.commands += 1
        for step in steps:
            if (how := relation(failure.invocation, failure.line, step)) is None:
                failure.note(step)
                continue
            if remedy := failure.remedy(how, step):
                # Whatever the linter's words were, a fault that a formatter mends was one of formatting.
                seen = replace(failure, fault=Fault.UNFORMATTED) if how is How.MENDED else failure
                yield seen.sighting(remedy, ran.result_sequence)
            if text := failure.fix_in_words(how, step):
                yield Fix(failure.matter, failure.error_sequence, ran.result_sequence, text, is_general=bool(remedy))
            self.open.remove(failure)
            return
        if failure.commands >= COMMANDS_TO_A_FIX:
            self.open.remove(failure)


def _quoted(invocation: Invocation) -> Json:
    return {"form": invocation.form, "folder": invocation.folder, "command": invocation.matter}


def _sighting(ran: Ran, kind: Seen, invocation: Invocation, details: Json) -> Sighting:
    return Sighting(
        kind, invocation.matter, ran.sequence, ran.result_sequence, ran.at, mark_of_call(ran.call_id), details
    )


def _list(items: list[Any], item: object) -> None:
    if item not in items and len(items) < MOST_LISTED:
        items.append(item)
