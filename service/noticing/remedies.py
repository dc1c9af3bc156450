"""How a command that worked stands to one that failed before it, and whether that is a remedy worth passing on."""

import re
from enum import StrEnum
from itertools import pairwise

from service.noticing.errors import ErrorLine, Fault
from service.noticing.invocations import LEFT_OUT, Invocation
from service.noticing.vocabulary import RUNNERS, Purpose

CHECKS = (Purpose.TEST, Purpose.LINT, Purpose.TYPE_CHECK)

_PREPARES = re.compile(
    r"(?:export|source|\.|unset|nvm|rustup|direnv|createdb|chmod|mkdir|cp)\b"
    r"|.*\b(?:start|up|pull|init|install|sync|setup|trust|login|activate|submodule|upgrade)\b"
)
_SETS_RESOURCES = re.compile(r"--(?:$|[\w-]*(?:memory|threads|workers|InBand))", re.IGNORECASE)
_VALUE = re.compile(r"[\w.-]+")


class How(StrEnum):
    AFTER = "after"  # the same command worked, once something else had been done
    ELSEWHERE = "elsewhere"  # it worked in another folder
    MENDED = "mended"  # a formatter put the code right
    INSTEAD = "instead"  # another command did the same job
    REWORDED = "reworded"  # it worked with other values


def relation(failed: Invocation, line: ErrorLine, worked: Invocation, *, is_next: bool) -> How | None:
    """None if the two have nothing to do with each other. `is_next` means that only questions came between them."""
    in_the_call = line.fault.is_in_the_call
    if (
        worked.form == failed.form
        and worked.folder != failed.folder
        and (worked.words == failed.words or not in_the_call)
    ):
        return How.ELSEWHERE
    if worked.words == failed.words:
        return How.AFTER
    if failed.purpose is Purpose.LINT and worked.purpose is Purpose.FORMAT and not in_the_call:
        return How.MENDED
    if worked.form == failed.form and worked.folder == failed.folder:
        return How.REWORDED if in_the_call or is_next else How.AFTER
    return How.INSTEAD if _does_the_same_job(failed, line, worked, is_next=is_next) else None


def _does_the_same_job(failed: Invocation, line: ErrorLine, worked: Invocation, *, is_next: bool) -> bool:
    is_same_program = failed.program == worked.program
    if failed.package and failed.package not in " ".join([worked.folder, *worked.words]):
        return False
    if line.fault is Fault.MISSING and not is_same_program and failed.program in worked.program:
        return True  # as `gtimeout` stands in for `timeout`, and `python3` for `python`
    if failed.only_looks or worked.only_looks:
        return is_same_program and bool(re.search(r" -\w", worked.form))
    if set(failed.words) < set(worked.words) and worked.only_asks == failed.only_asks:
        return True
    if worked.only_asks and (not failed.only_asks or "--help" in worked.words):
        return False
    is_setup = failed.purpose is Purpose.INSTALL or _PREPARES.match(failed.form)
    if not (is_setup or worked.purpose or line.fault.is_in_the_call) and prepares(worked, failed):
        return False  # It only clears the way, however many words the two have in common.
    if failed.purpose and worked.purpose:
        is_renamed = line.fault is Fault.MISSING and is_same_program and is_next and worked.purpose is Purpose.RUN
        return is_renamed or (failed.purpose is worked.purpose and (is_next or _overlap(failed, worked) >= 0.2))
    if _overlap(failed, worked) >= (0.5 if is_same_program else 0.6):
        return True
    # Another program that is at once given the same name or number is doing the same thing to it.
    subject = next((word for word in reversed(failed.words[1:4]) if word[0] != "-"), None)
    is_a_stand_in = is_next and (is_same_program or line.fault is not Fault.OTHER or failed.program in RUNNERS)
    return is_a_stand_in and any(subject in (word, word.rpartition("/")[2]) for word in worked.words[1:])


def prepares(step: Invocation, failed: Invocation) -> bool:
    """Whether the step is of a sort that makes a failed command work afterwards."""
    if step.purpose is Purpose.FORMAT:
        return failed.purpose is Purpose.LINT or failed.is_a_commit
    if step.purpose:
        return step.purpose not in CHECKS
    return not step.only_asks and bool(_PREPARES.match(step.form))


def narrows_a_check(failed: Invocation, line: ErrorLine, worked: Invocation) -> bool:
    """Checking less until it passes is no remedy. Checking the same in another setting is."""
    if failed.purpose not in CHECKS or line.fault.is_in_the_call:
        return False
    if line.fault not in (Fault.UNPREPARED, Fault.OTHER):
        return True
    arguments = [word for word in worked.words if word in failed.words or not _SETS_RESOURCES.match(word)]
    keeps_its_arguments = arguments[-1:] == [failed.words[-1]]
    return line.tests_failed and not keeps_its_arguments


def rewording(failed: Invocation, line: ErrorLine, worked: Invocation) -> str:
    """As in "without `truncate`", or empty if the error names nothing that was then changed."""
    before, after = (_VALUE.findall(" ".join(each.words)) for each in (failed, worked))
    dropped = [value for value in dict.fromkeys(line.quoted_words) if value in before[1:] and value not in after]
    changes = []
    # An error that says what is wrong with an option names it last.
    for value in dropped[-1 if line.fault is Fault.BAD_OPTION else -2 :]:
        leading = before[before.index(value, 1) - 1]
        other = next((new for old, new in pairwise(after) if old == leading and new not in before), None)
        is_replaced = other and line.fault is not Fault.BAD_OPTION
        changes.append(f"with `{other}` in place of `{value}`" if is_replaced else f"without `{value}`")
    return " and ".join(changes) if all(len(change) < 100 for change in changes) else ""


def difference(failed: Invocation, worked: Invocation) -> list[str]:
    """What was added or dropped, by which the remedies of two sessions are known to be the same."""
    before, after = failed.form.split(), worked.shown_beside(failed).split()
    added = [f"+{word.rpartition('/')[2]}" for word in after if word not in (*before, *failed.words)]
    dropped = [f"-{word}" for word in before if word not in (*after, *worked.words)]
    return [word.partition("=")[0] for word in added + dropped if word[1:] != LEFT_OUT]


def _overlap(one: Invocation, other: Invocation) -> float:
    first, second = ({word.rpartition("/")[2] for word in each.form.split()} for each in (one, other))
    return len(first & second) / len(first | second)
