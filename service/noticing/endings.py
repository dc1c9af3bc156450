"""What is told of a failure that has ended: its remedy, for a pitfall, and its fix, for a search."""

import re

from service.foundation.content import Json
from service.noticing.errors import Fault
from service.noticing.failures import OpenFailure, quoted
from service.noticing.invocations import Invocation
from service.noticing.remedies import How, difference, narrows_a_check, rewording

COMMANDS_TO_A_REMEDY = 8  # anything later may have worked for some other reason
STEPS_OF_A_FIX = 3
_STYLE_OF_A_SUBJECT = re.compile(r"(?<=\s)(?:[a-z]{2,10}(?:\([\w-]{1,20}\))?!?:|\[?[A-Z]{2,8}-\d+\]?:?)(?= )")
_VARIABLE = re.compile(r"\b([A-Z]\w*)=")


def remedy_for(failure: OpenFailure, how: How, worked: Invocation) -> Json | None:
    """Its `marks` are what it has in common with the same remedy in another session."""
    if failure.changed or failure.commands > COMMANDS_TO_A_REMEDY or failure.did_harm:
        return None
    failed = failure.invocation
    match how:
        case How.AFTER if failure.fault is Fault.UNMATCHED_GLOB:  # The words are the same, less their quotes.
            return {"how": How.REWORDED, **quoted(worked), "marks": ["quotes"], "change": "with the pattern in quotes"}
        case How.AFTER if step := _step_that_mattered(failure):
            marks = [" ".join(step["form"].split()[:2]), *(f"+{name}" for name in _VARIABLE.findall(step["form"]))]
            return {"how": how, **step, "marks": marks, "is_usual": bool(failure.preparations)}
        case How.REWORDED if change := rewording(failed, failure.line, worked):
            return {"how": how, **quoted(worked), "marks": [change], "change": change}
        case How.REWORDED if worked.is_a_commit and (style := _STYLE_OF_A_SUBJECT.search(" ".join(worked.words))):
            change = f"with a message that begins like `{style[0]}`"
            return {"how": how, **quoted(worked), "marks": ["message"], "change": change}
        case How.INSTEAD | How.REWORDED if not narrows_a_check(failed, failure.line, worked):
            marks, form = difference(failed, worked), worked.shown_beside(failed)
            return {"how": How.INSTEAD, **quoted(worked), "marks": marks, "form": form} if marks else None
        case How.MENDED | How.ELSEWHERE if worked.folder and failure.folder:
            return {"how": how, **quoted(worked), "marks": [f"{how} {worked.folder}"]}
    return None


def _step_that_mattered(failure: OpenFailure) -> Json | None:
    """With nothing in between it was chance, and with many steps there is no telling which one mattered."""
    if failure.preparations:
        return failure.preparations[-1] if len(failure.preparations) <= 2 else None
    return failure.errands[0] if len(failure.errands) == 1 else None


def fix_in_words(failure: OpenFailure, how: How, worked: Invocation) -> str:
    done = [f"changed {', '.join(failure.changed)}"] if failure.changed else []
    # Among many steps there is no telling which one mattered, unless it is of a usual sort.
    steps = failure.steps if len(failure.steps) <= STEPS_OF_A_FIX else [step["form"] for step in failure.preparations]
    done += [f"ran `{step}`" for step in steps]
    if how is How.AFTER and not done:
        return ""
    manner = {How.ELSEWHERE: f" in {worked.folder or 'another folder'}", How.INSTEAD: " instead"}.get(how, "")
    result = f"`{worked.as_typed}` worked{manner}."
    summary = f"The agent {' and '.join(done)}; then {result}" if done else result
    return f"{summary} It said: {failure.explanation}" if failure.explanation else summary
