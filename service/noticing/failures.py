"""Follows each failed command until it works, to see what made the difference."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from service.actions.kinds import Action, Answered, Changed, Finished, Ran, Used
from service.actions.paths import relative_to
from service.foundation.content import Json, shortened
from service.noticing.culprits import judge
from service.noticing.errors import UNMATCHED_GLOB, ErrorLine, Fault, error_line
from service.noticing.invocations import Invocation, invocations_of
from service.noticing.remedies import How, difference, narrows_a_check, prepares, relation, rewording
from service.noticing.sightings import Seen, Sighting, mark_of_call, matter_of

MOST_OPEN = 8
COMMANDS_TO_A_REMEDY = 8  # anything later may have worked for some other reason
COMMANDS_TO_A_FIX = 40
MOST_LISTED = 5
EXPLANATION_CHARS = 400
_STYLE_OF_A_SUBJECT = re.compile(r"(?<=\s)(?:[a-z]{2,10}(?:\([\w-]{1,20}\))?!?:|\[?[A-Z]{2,8}-\d+\]?:?)(?= )")
_VARIABLE = re.compile(r"\b([A-Z]\w*)=")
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
    tests_failed: bool = False
    # What has happened since.
    commands: int = 0
    errands: list[Json] = field(default_factory=list)  # the steps that did something, and are no usual preparation
    changed: list[str] = field(default_factory=list)
    preparations: list[Json] = field(default_factory=list)
    did_harm: bool = False
    explanation: str = ""

    @classmethod
    def of(cls, action: Finished, culprit: Invocation, line: ErrorLine) -> "OpenFailure":
        where = action.sequence, action.result_sequence, action.at.isoformat() if action.at else None
        mark, is_tool = mark_of_call(action.call_id), not isinstance(action, Ran)
        return cls(*where, mark, list(culprit.words), culprit.folder, line.text, line.fault, is_tool, line.tests_failed)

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
        # A project's tools are reached through many runners.
        is_anyones = self.line.is_anyones or (self.fault is Fault.BAD_OPTION and self.invocation.purpose)
        return matter_of("" if is_anyones else program, self.fault, self.line.pattern)

    def sighting(self, remedy: Json | None = None, last_sequence: int | None = None) -> Sighting:
        details = {**_quoted(self.invocation), "line": self.error, "fault": self.fault, "remedy": remedy}
        details |= {"is_tool": self.is_tool, "is_commit": self.invocation.is_a_commit}
        # It went away, with a remedy or without. Otherwise the session left it as it was.
        details |= {"ended": last_sequence is not None, "tests_failed": self.tests_failed}
        details |= {"is_a_chore": self.invocation.purpose is not None}
        at, last = datetime.fromisoformat(self.at) if self.at else None, last_sequence or self.error_sequence
        return Sighting(Seen.FAILURE, self.matter, self.sequence, last, at, self.mark, details)

    def note(self, step: Invocation) -> None:
        # Whatever works after a stash does so because the code is different.
        self.did_harm |= step.is_unsafe or "stash" in step.words[:3]
        quoted = _quoted(step) | {"form": step.shown_beside(self.invocation)}
        if prepares(step, self.invocation):
            _list(self.preparations, quoted)
        elif not step.only_asks and step.words[:2] != ["git", "add"]:
            _list(self.errands, quoted)

    def remedy(self, how: How, worked: Invocation) -> Json | None:
        """Its `marks` are what it has in common with the same remedy in another session."""
        if self.changed or self.commands > COMMANDS_TO_A_REMEDY or self.did_harm or worked.is_unsafe:
            return None
        failed = self.invocation
        match how:
            case How.AFTER if self.error.startswith(UNMATCHED_GLOB):  # The words are the same, less their quotes.
                return {
                    "how": How.REWORDED,
                    **_quoted(worked),
                    "marks": ["quotes"],
                    "change": "with the pattern in quotes",
                }
            # With nothing in between it was chance, and with many steps there is no telling which one mattered.
            case How.AFTER if 0 < len(self.preparations) <= 2 or (not self.preparations and len(self.errands) == 1):
                step = (self.preparations or self.errands)[-1]
                marks = [" ".join(step["form"].split()[:2]), *(f"+{name}" for name in _VARIABLE.findall(step["form"]))]
                return {"how": how, **step, "marks": marks, "is_usual": bool(self.preparations)}
            case How.REWORDED if change := rewording(failed, self.line, worked):
                return {"how": how, **_quoted(worked), "marks": [change], "change": change}
            case How.REWORDED if worked.is_a_commit and (style := _STYLE_OF_A_SUBJECT.search(" ".join(worked.words))):
                change = f"with a message that begins like `{style[0]}`"
                return {"how": how, **_quoted(worked), "marks": ["message"], "change": change}
            case How.INSTEAD | How.REWORDED if not narrows_a_check(failed, self.line, worked):
                marks, form = difference(failed, worked), worked.shown_beside(failed)
                return {"how": How.INSTEAD, **_quoted(worked), "marks": marks, "form": form} if marks else None
            case How.MENDED | How.ELSEWHERE if worked.folder and self.folder:
                return {"how": how, **_quoted(worked), "marks": [f"{how} {worked.folder}"]}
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
            yield _sighting(
                ran,
                Seen.WORKED,
                each,
                {**_quoted(each), "purpose": each.purpose, "with_files": each.shown != each.form, "setup": each.setup}
                if is_quotable
                else {},
            )
        # A command that now finds a fault in the code has at least been called in the right way.
        got_further = [culprit] if culprit and line and line.fault in _IN_THE_CODE else []
        for failure in list(self.open):
            yield from self._follow_up(
                failure, ran, worked + (got_further if failure.fault not in _IN_THE_CODE else [])
            )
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
            is_next = not (failure.preparations or failure.errands)
            if (how := relation(failure.invocation, failure.line, step, is_next=is_next)) is None:
                failure.note(step)
                continue
            remedy = failure.remedy(how, step)
            # Whatever the linter's words were, a fault that a formatter mends was one of formatting.
            seen = replace(failure, fault=Fault.UNFORMATTED) if remedy and how is How.MENDED else failure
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
