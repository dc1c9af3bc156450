"""Finds the one line of a command's output that says what went wrong, and what sort of fault that is."""

import re
from dataclasses import dataclass
from enum import StrEnum

from service.foundation.content import shortened
from service.noticing.phrasings import any_of

READ_CHARS = 4000  # at each end of the output
LINE_CHARS = 160


class Fault(StrEnum):
    """Most telling first."""

    MISSING = "missing"  # the program, script or subcommand doesn't exist
    BAD_OPTION = "bad_option"
    MISUSE = "misuse"  # it exists, and was called in a way that doesn't work here
    UNFORMATTED = "unformatted"
    UNPREPARED = "unprepared"  # something had to be installed, built, set or started first
    LINT = "lint"  # a linter names one of its rules
    CODE = "code"  # a test or the compiler found a fault in the work itself, which is no lesson
    OTHER = "other"

    @property
    def is_in_the_call(self) -> bool:
        """Whether the same command is bound to fail again, whatever happens to the code."""
        return self in (Fault.MISSING, Fault.BAD_OPTION, Fault.MISUSE)


# These are matched in lower case.
_SIGNS = {
    Fault.MISSING: r"""command not found | : not found$ | is not recognized as | missing script | script not found
        | no rule to make target | (?:unknown|unrecognized|no such|invalid) (?:sub)?(?:command|skill|task|recipe|script)
        | is not a \w+ command | has a \S+ script | command \S+ not found | ^no such file or directory: \S
        | ^\S+\.(?:sh|py): no such file | does not contain recipe""",
    Fault.BAD_OPTION: r"""
        (?:illegal|invalid|unknown|unrecognized|unexpected|bad|no such) (?:option|flag|argument|switch)
        | unknown json field | doesn't accept argument | flag provided but not defined""",
    Fault.MISUSE: r"""no matches found | matched no packages | no tests found | is being deprecated
        | could not resolve to a | are ignored by one of your | externally.managed.environment | protected branch
        | could not find `?cargo\.toml | could not read package\.json | go\.mod file not found | read-only variable
        | no configuration file provided | inside a virtual""",
    Fault.UNFORMATTED: r"formatter would | would (?:reformat|be reformatted) | code style issues | not \w* ?formatted",
    Fault.UNPREPARED: r"""no module named | cannot find (?:module|package) | not found in module | connection refused
        | econnrefused | (?:cannot|could not|can't|unable to) connect | is not (?:set|running|installed|defined in)
        | must be set | relation \S+ does not exist | no such table | missing go\.sum | did not initialize
        | environment variable | permission denied | executable doesn't exist""",
    Fault.LINT: r"\berror (?!ts\d)[a-z]{1,4}\d{3,4}\b | :\d+: [a-z]{1,4}\d{3,4}\b",
    Fault.CODE: r"""assert | expect\( | \berror(?: ts\d|\[e\d) | ^(?:--- |\()?fail(?:ed)?\b | \b[1-9]\d* (?:fail|error)
        | undefined: | ^(?:e +)?(?:type|name|syntax|attribute|reference|value|key|index)error: | ^panic:""",
    Fault.OTHER: r"""^(?:e +)?[\w.]+(?:error|exception): \S | ^fatal: \S | \berror\b[\w\[\]/ -]{0,40}: \S
        | ^\W? ?(?:error|err!) \S | \b(?:cannot|can't|could not|unable to|not found|no such|denied|failed)\b""",
}
_PATTERNS = {fault: any_of(signs, re.NOFLAG) for fault, signs in _SIGNS.items()}
# Nearly all output is of commands that worked, and looking for these is far quicker than the patterns are.
_SIGNS_OF_A_BAD_CALL = (
    *("not found", "ecognized", "ssing script", "o rule to", "nknown ", "o such ", "nvalid ", "is not a ", "has a "),
    *("llegal option", "nexpected arg", "accept arg", "not defined", "no matches", "matched no", "o tests found"),
    *("being deprecated", "ould not ", "are ignored", "xternally", "rotected branch", "read-only v", "o configuration"),
)
# These only say that something failed.
_SAYS_NOTHING = re.compile(r"(?:^|ed with )(?:exit )?(?:code|status) \d|elifecycle|\*\*\* \[|\b0 (?:fail|error)|^[$>] ")
# Source code and diffs that are being read, and tests that pass, may mention any error.
_IS_QUOTED = re.compile(r"""\d+\s*[|:\u2502\u2192]|\S+:\d+:\s\s|[+\u2502\u2514\u2713\u2714#*"'`]|- |//|\(pass\)""")
_SHELL_PREFIX = re.compile(r"^(?:\(eval\)|\S*sh)(?::\d+)?: (?:line \d+: |\d+: )?|</?tool_use_error>")
_JSON_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)+)')
_PATH = re.compile(r"""(?<![\w:/@.-])(?:(?:~?/|[A-Z]:\\)[^\s'"`,)]+|[\w./@-]++:\d+(?::\d+)?)""")
_QUOTATION = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)""")
_NUMBER = re.compile(r"\b[0-9a-f]{7,}\b|(?<![a-z\d])\d+")


@dataclass(frozen=True)
class ErrorLine:
    text: str  # without absolute paths
    fault: Fault

    @property
    def pattern(self) -> str:
        """What two occasions of the same error have in common. The name of what doesn't exist is part of that."""
        text = self.text.lower()
        if self.fault is Fault.UNFORMATTED:
            return ""
        if self.fault is Fault.BAD_OPTION and (
            option := re.search(r"""(?:-- |['"`]|\s(?=-))-*([\w-]+)\W*(?:found)?$""", text)
        ):
            return option[1]
        if self.fault is Fault.MISUSE and (sign := _PATTERNS[self.fault].search(text)):
            return sign[0]
        if self.fault is not Fault.BAD_OPTION and (self.fault is not Fault.MISSING or "script" in text):
            text = _QUOTATION.sub("_", text)
        return _NUMBER.sub("_", text)[:80]

    @property
    def quoted_words(self) -> list[str]:
        return [word for quotation in _QUOTATION.findall(self.text) for word in re.findall(r"[\w.-]+", quotation)]


def error_line(output: str, *, failed: bool) -> ErrorLine | None:
    """A pipe can hide a failure, so a command that seems to have worked is still read for the plainest signs."""
    ends = output if len(output) <= 2 * READ_CHARS else f"{output[:READ_CHARS]}\n{output[-READ_CHARS:]}"
    if not (failed or any(sign in ends for sign in _SIGNS_OF_A_BAD_CALL)):
        return None
    lines = [_SHELL_PREFIX.sub("", line.strip()[:600]) for line in ends.split("\n")]
    telling = [
        (number, lower)
        for number, line in enumerate(lines)
        if line and not _IS_QUOTED.match(line) and not _SAYS_NOTHING.search(lower := line.lower())
    ]
    for fault in (fault for fault in Fault if failed or fault.is_in_the_call):
        for number, lower in telling:
            if _PATTERNS[fault].search(lower):
                return ErrorLine(_quotable(*lines[number : number + 2]), fault)
    return None


def _quotable(line: str, following: str = "") -> str:
    if message := _JSON_MESSAGE.search(line):
        line = message[1]
    elif line.endswith(":") and following and " " not in following:
        line = f"{line} {following}"
    return shortened(_PATH.sub("\u2026", line).lstrip("\u00d7\u2716\u2026 :"), LINE_CHARS)
