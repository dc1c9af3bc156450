"""How a command that worked stands to one that failed before it, and whether that is a remedy worth passing on."""

import re
from enum import StrEnum
from itertools import pairwise

from service.noticing.errors import ErrorLine, Fault
from service.noticing.invocations import Invocation
from service.noticing.vocabulary import Purpose

_PREPARES = re.compile(
    r"(?:export|source|\.|unset|nvm|rustup|direnv|createdb|chmod|mkdir|cp)\b|.*\b(?:start|up|pull)\b"
)
_VALUE = re.compile(r"[\w.-]+")


class How(StrEnum):
    AFTER = "after"  # the same command worked, once something else had been done
    ELSEWHERE = "elsewhere"  # it worked in another folder
    MENDED = "mended"  # a formatter put the code right
    INSTEAD = "instead"  # a similar command worked
    REWORDED = "reworded"  # it worked without a value that the error named, or with another in its place


def relation(failed: Invocation, line: ErrorLine, worked: Invocation) -> How | None:
    """None if the two have nothing to do with each other."""
    in_the_call = line.fault.is_in_the_call
    if worked.words == failed.words or (worked.form == failed.form and not in_the_call):
        return How.AFTER if worked.folder == failed.folder else How.ELSEWHERE
    if failed.purpose is Purpose.LINT and worked.purpose is Purpose.FORMAT and not in_the_call:
        return How.MENDED
    if worked.form == failed.form and worked.folder == failed.folder:
        return How.REWORDED
    if failed.purpose and worked.purpose:
        return How.INSTEAD if failed.purpose is worked.purpose and _overlap(failed, worked) >= 0.2 else None
    if line.fault is Fault.MISSING and failed.words[1:] and failed.words[1:] == worked.words[1:]:
        return How.INSTEAD
    is_same_program = failed.program == worked.program
    if failed.only_looks or worked.only_looks:
        return How.INSTEAD if is_same_program and re.search(r" -\w", worked.form) else None
    return How.INSTEAD if _overlap(failed, worked) >= (0.5 if is_same_program else 0.6) else None


def prepares(step: Invocation, failed: Invocation) -> bool:
    """Whether running the step could be why the failed command works afterwards."""
    if step.purpose is Purpose.FORMAT:
        return failed.purpose is Purpose.LINT or failed.is_a_commit
    if step.purpose:
        return step.purpose not in (Purpose.TEST, Purpose.LINT, Purpose.TYPE_CHECK)
    return not step.only_looks and bool(_PREPARES.match(step.form))


def narrows_a_check(failed: Invocation, line: ErrorLine, worked: Invocation) -> bool:
    """Running fewer tests until they pass is no remedy."""
    is_a_check = failed.purpose in (Purpose.TEST, Purpose.LINT, Purpose.TYPE_CHECK)
    is_failing_check = (
        is_a_check and line.fault not in (Fault.UNPREPARED, Fault.OTHER) and not line.fault.is_in_the_call
    )
    adds_arguments = is_a_check and not line.fault.is_in_the_call and worked.form.startswith(failed.form)
    return is_failing_check or adds_arguments


def rewording(failed: Invocation, line: ErrorLine, worked: Invocation) -> str:
    """As in "without `truncate`", or empty if the error names nothing that was then changed."""
    before, after = (_VALUE.findall(" ".join(each.words)) for each in (failed, worked))
    dropped = [value for value in dict.fromkeys(line.quoted_words) if value in before[1:] and value not in after]
    changes = []
    for value in dropped[-2:]:
        leading = before[before.index(value, 1) - 1]
        other = next((new for old, new in pairwise(after) if old == leading and new not in before), None)
        is_replaced = other and line.fault is not Fault.BAD_OPTION
        changes.append(f"with `{other}` in place of `{value}`" if is_replaced else f"without `{value}`")
    return " and ".join(changes) if all(len(change) < 100 for change in changes) else ""


def _overlap(one: Invocation, other: Invocation) -> float:
    first, second = ({word.rpartition("/")[2] for word in each.form.split()} for each in (one, other))
    return len(first & second) / len(first | second)
