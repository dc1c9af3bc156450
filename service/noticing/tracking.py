"""Follows a session's commands: which worked, and for each that failed, what made the difference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from service.actions.kinds import Action, Answered, Changed, Ran, Used
from service.actions.paths import relative_to
from service.foundation.content import Json, shortened
from service.noticing.culprits import judge
from service.noticing.endings import fix_in_words, remedy_for
from service.noticing.errors import Fault, error_line
from service.noticing.failures import OpenFailure
from service.noticing.invocations import Invocation, invocations_of
from service.noticing.remedies import How, relation
from service.noticing.routines import Routines
from service.noticing.sightings import Seen, Sighting

MOST_OPEN = 8
COMMANDS_TO_A_FIX = 40
SHORTEST_EXPLANATION, EXPLANATION_CHARS = 40, 400
_IN_THE_CODE = (Fault.UNFORMATTED, Fault.LINT, Fault.CODE)


class Fix(NamedTuple):
    """What was done between an error and the run that no longer gave it."""

    matter: int
    error_sequence: int
    last_sequence: int
    text: str = ""  # empty when the error is first seen
    is_general: bool = False


@dataclass
class CommandTracker:
    open: list[OpenFailure] = field(default_factory=list)
    routines: Routines = field(default_factory=Routines)

    @classmethod
    def from_json(cls, stored: Json) -> "CommandTracker":
        failures = [OpenFailure(**each | {"fault": Fault(each["fault"])}) for each in stored["open"]]
        return cls(failures, Routines.from_json(stored["routines"]))

    def follow(self, action: Action, checkouts: Sequence[str]) -> Iterator[Sighting | Fix]:
        match action:
            case Ran():
                yield from self._command(action, checkouts)
            case Used(failed=True) if (line := error_line(action.output, failed=True)) and line.fault is Fault.MISSING:
                yield OpenFailure.of(action, Invocation([action.tool, action.subject], ""), line).sighting()
            case Changed() if path := relative_to(action.path, checkouts):
                for failure in self.open:
                    failure.note_change(path)
            case Answered() if len(action.text) > SHORTEST_EXPLANATION:
                for failure in self.open:
                    failure.explanation = failure.explanation or shortened(action.text, EXPLANATION_CHARS)

    def _command(self, ran: Ran, checkouts: Sequence[str]) -> Iterator[Sighting | Fix]:
        worked, culprit, line = judge(ran, invocations_of(ran, checkouts))
        for each in (each for each in worked if not each.only_looks or " -" in each.form):
            yield Sighting.of(ran, Seen.WORKED, each.matter, {})
            yield from self.routines.note_success(ran, each)
        # A command that now finds a fault in the code has at least been called in the right way.
        got_further = [culprit] if culprit and line and line.fault in _IN_THE_CODE else []
        for failure in list(self.open):
            yield from self._follow_up(
                failure, ran, worked + (got_further if failure.fault not in _IN_THE_CODE else [])
            )
        if culprit and line:
            if line.fault is Fault.MISSING:
                yield from self.routines.note_missing(ran, culprit, line.text)
            failure = OpenFailure.of(ran, culprit, line, checkouts)
            yield failure.sighting()
            yield Fix(failure.matter, ran.result_sequence, ran.result_sequence)
            # If it is the same failure again, what was tried in between didn't help.
            self.open = [*(each for each in self.open if each.matter != failure.matter), failure][-MOST_OPEN:]

    def _follow_up(self, failure: OpenFailure, ran: Ran, steps: Sequence[Invocation]) -> Iterator[Sighting | Fix]:
        failure.commands += 1
        for step in steps:
            is_next = not (failure.preparations or failure.errands)
            if (how := relation(failure.invocation, failure.line, step, is_next=is_next)) is None:
                failure.note_step(step)
                continue
            failure.did_harm |= step.is_unsafe
            remedy = remedy_for(failure, how, step)
            # Whatever the linter's words were, a fault that a formatter mends was one of formatting.
            seen = replace(failure, fault=Fault.UNFORMATTED) if remedy and how is How.MENDED else failure
            yield seen.sighting(remedy, ran.result_sequence)
            if text := fix_in_words(failure, how, step):
                yield Fix(failure.matter, failure.error_sequence, ran.result_sequence, text, is_general=bool(remedy))
            self.open.remove(failure)
            return
        if failure.commands >= COMMANDS_TO_A_FIX:
            self.open.remove(failure)
