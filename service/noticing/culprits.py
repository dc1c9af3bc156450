"""Decides whether a command failed, even behind a pipe, and which of its steps is to blame."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from service.actions.kinds import Ran
from service.noticing.errors import ErrorLine, Fault, error_line
from service.noticing.invocations import Invocation

ENDING_CHARS = 1500

_SHOWS_A_FAILING_CHECK = re.compile(
    r"\b[1-9]\d* (?:fail|error)|^(?:FAIL|Traceback|npm (?:error|ERR!))|\berror(?: [A-Z]{2,4}\d|\[E\d|: script)"
    r"|\bERR_[A-Z]|^[\w.]+Error: |BUILD FAILED|What went wrong",
    re.MULTILINE,
)
_SHOWS_AN_ERROR = re.compile(
    r"^(?:\S+:? +)?(?:[\w.]*Error|error|ERROR|fatal)(?:[:|] | at )|^(?:FAILED|FATAL): |^\*\* \(\w|^ *\u00d7 ",
    re.MULTILINE,
)
_SHOWS_A_PASS = re.compile(r"\b[1-9]\d* pass|^ok\b|\bSUCCE(?:SS|ED)|\b0 fail", re.MULTILINE)


class Verdict(NamedTuple):
    worked: list[Invocation]
    culprit: Invocation | None = None
    line: ErrorLine | None = None


def judge(ran: Ran, invocations: Sequence[Invocation]) -> Verdict:
    """A step is in neither part of the verdict if it never ran, or if there is no telling how it went."""
    failed = ran.failed or _hides_a_failure(invocations, ran.output[-ENDING_CHARS:])
    if invocations and (failed or any(not each.is_checked or each.purpose for each in invocations)):
        line = error_line(ran.output, failed=failed)
        if line and (culprit := _culprit(invocations, line, ran.output, failed=failed)):
            before = invocations[: invocations.index(culprit)]
            return Verdict([each for each in before if each.is_checked and not each.only_looks], culprit, line)
    return Verdict([] if failed else [each for each in invocations if not each.is_optional])


def _hides_a_failure(invocations: Sequence[Invocation], ending: str) -> bool:
    """Tests that pass may log errors, and so may whatever a program is asked to show."""
    unchecked = [each for each in invocations if not each.is_checked and not each.only_asks]
    if len(ending) == ENDING_CHARS:
        unchecked = [each for each in unchecked if each.purpose]  # A long output is likelier to be a log.
    if any(each.purpose for each in unchecked) and _SHOWS_A_FAILING_CHECK.search(ending):
        return True
    return bool(unchecked and _SHOWS_AN_ERROR.search(ending) and not _SHOWS_A_PASS.search(ending))


def _culprit(invocations: Sequence[Invocation], line: ErrorLine, output: str, *, failed: bool) -> Invocation | None:
    if line.fault.is_in_the_call:
        words = set(re.findall(r"[\w./@:-]*\w", line.text))
        names = line.text.partition(":")[0], line.text.rpartition("not found: ")[2]
        if speaker := next((each for each in invocations if each.program in names), None):
            return speaker
        if _times_named(named := max(invocations, key=lambda each: _times_named(each, words)), words):
            return named
        names_no_program = line.fault in (Fault.UNMATCHED_GLOB, Fault.MISUSE)
        if failed and names_no_program and all(each.only_looks for each in invocations):
            return invocations[0]
    checks = [each for each in invocations if each.purpose]
    # What a program merely prints, such as a log, is not its own failure.
    acting = [each for each in invocations if failed and not each.only_looks]
    commits = [] if line.fault.is_in_the_call else [each for each in acting if each.is_a_commit]
    # Of several checks in a row, the one that failed is usually named at the end of the output.
    ending = set(re.findall(r"[\w:-]+", output[-200:]))
    return max(checks or commits or acting, key=lambda each: len(ending.intersection(each.words[1:])), default=None)


def _times_named(invocation: Invocation, words: set[str]) -> int:
    """A program that only looks is often given the very words that it then prints, so only its options count."""
    return sum(word in words for word in invocation.words[:6] if not invocation.only_looks or word[0] == "-")
