"""Finds the one line of a command's output that says what went wrong, and what sort of fault that is."""

import re
from dataclasses import dataclass
from enum import StrEnum

from service.actions.paths import is_absolute
from service.foundation.content import shortened
from service.noticing.phrasings import any_of

READ_CHARS = 4000  # at each end of the output
LINE_CHARS = 160
TELLING_WORDS = 12  # a line often ends in the details of one occasion
LINES_OF_A_MESSAGE = 4


class Fault(StrEnum):
    MISSING = "missing"  # the program, script or subcommand doesn't exist
    BAD_OPTION = "bad_option"
    UNMATCHED_GLOB = "unmatched_glob"  # zsh refuses a command with a pattern that matches no file
    MISUSE = "misuse"  # it exists, and was called in a way that doesn't work here
    REFUSED = "refused"  # a hook, a sandbox or a policy doesn't allow it
    UNFORMATTED = "unformatted"
    UNPREPARED = "unprepared"  # something had to be installed, built, set or started first
    LINT = "lint"  # a linter names one of its rules
    CODE = "code"  # a test or the compiler found a fault in the work itself, which is no lesson
    TRANSIENT = "transient"  # the network, a lock, or the state that a file or branch happened to be in
    OTHER = "other"  # only what was done next can tell

    @property
    def is_in_the_call(self) -> bool:
        """Whether the same command is bound to fail again, whatever happens to the code."""
        return self in (*_BAD_CALLS, Fault.REFUSED)


# Their signs are plain enough to be believed even when the command seems to have worked.
_BAD_CALLS = (Fault.MISSING, Fault.BAD_OPTION, Fault.UNMATCHED_GLOB, Fault.MISUSE)

# The most telling first. They are matched in lower case.
_SIGNS = {
    Fault.MISSING: r"""command not found | : not found$ | is not recognized as | missing script | script not found
        | no rule to make target | (?:unknown|unrecognized|no such|invalid) (?:sub)?(?:command|skill|task|recipe|script)
        | is not a \w+ command | has a \S+ script | command \S+ not found | ^no such file or directory: \S
        | ^\S+\.(?:sh|py): no such file | does not contain recipe | task \S+ could not be found | failed to spawn
        | ^make\S*: [\w-]+: no such file""",
    Fault.BAD_OPTION: r"""
        (?:illegal|invalid|unknown|unrecognized|unexpected|bad|no such) (?:option|flag|argument|switch)
        | unknown json field | doesn't accept argument | flag provided but not defined""",
    Fault.UNMATCHED_GLOB: r"^no matches found",
    Fault.MISUSE: r"""matched no packages | no tests found | is being deprecated
        | could not resolve to a | are ignored by one of your | externally.managed.environment | protected branch
        | could not find `?cargo\.toml | could not read package\.json | go\.mod file not found | read-only variable
        | no configuration file provided | inside a virtual | not a valid statement separator
        | ^sed: 1: " | does not contain main module""",
    Fault.REFUSED: r"""^pretooluse\S* hook | ^blocked\b | \bblocked by (?:\w+ ){0,3}(?:hook|policy|sandbox)
        | ^permission to use \w+ | repository rule violations | must be made through a pull request""",
    Fault.UNFORMATTED: r"formatter would | would (?:reformat|be reformatted) | code style issues | not \w* ?formatted",
    Fault.UNPREPARED: r"""no module named | cannot find (?:module|package) | not found in module | connection refused
        | econnrefused | (?:cannot|could not|can't|unable to) connect | must be set | environment variable
        | \bnot (?:set|running|installed|defined in|configured|initiali[sz]ed|activated|logged in)\b
        | relation \S+ does not exist | no such table | missing go\.sum | did not initialize | migrations are pending
        | \.env\b.{0,30}(?:not found|no such file)
        | permission denied | executable doesn't exist | (?:please|try|you need to) run(?:ning)? ['"`]""",
    Fault.LINT: r"\berror (?!ts\d|cs\d|msb|nu\d)[a-z]{1,4}\d{3,4}\b | :\d+: [a-z]{1,4}\d{3,4}\b",
    Fault.CODE: r"""assert(?!ions) | \bexpect\([^)] | \berror(?: [tc]s\d|\[e\d) | ^(?:--- fail|\(fail\)) | undefined:
        | ^(?:e +)?(?:type|name|syntax|attribute|reference|value|key|index)error: | ^panic:""",
    Fault.TRANSIENT: r"""econnreset | etimedout | \btimed out | timeout of \d | index\.lock | already exists
        | nothing to commit | \bconflict \( | could not apply | would be overwritten | pathspec \S+ did not match
        | \(fetch first\) | non-fast-forward | rate limit | \b50[234]\b | no such file or directory""",
    Fault.OTHER: r"""^(?:e +)?[\w.:\\]+(?:error|exception)\)?: \S | ^fatal\b.{0,8}: \S | \berror\b[\w\[\]/ -]{0,40}: \S
        | ^\W? ?(?:npm )?(?:error|err!) \S""",
}
_PATTERNS = {fault: any_of(signs, re.NOFLAG) for fault, signs in _SIGNS.items()}
# Where no line has any of those signs, the first that complains is the likeliest to say why.
_COMPLAINS = any_of(
    r"""\b(?:cannot|can't|unable to|no such|denied|failed|invalid|unsupported|must|requires?|missing|unknown|illegal)\b
    | \bin(?:consistent|compatible)\b
    | \b(?:is|are|was|does|did|may|could) not\b | \bnot (?:found|allowed|permitted|supported|available)\b""",
    re.NOFLAG,
)
# These count the failures, and name no cause.
_TALLY = re.compile(r"^fail(?:ed)?\b(?! to| \w+ing\b)|\b[1-9]\d* (?:fail|error|problem)")
# Nearly all output is of commands that worked, and looking for these is far quicker than the patterns are.
_SIGNS_OF_A_BAD_CALL = (
    *("not found", "ecognized", "ssing script", "o rule to", "nknown ", "o such ", "nvalid ", "is not a ", "has a "),
    *("llegal option", "nexpected arg", "accept arg", "not defined", "no matches", "matched no", "o tests found"),
    *("being deprecated", "ould not ", "are ignored", "xternally", "rotected branch", "read-only v", "o configuration"),
)
# These only say that something failed.
_SAYS_NOTHING = any_of(
    r"""(?:^|exit |ed with |\()(?:code|status):? \d | elifecycle | \*\*\* \[ | \b0 (?:fail|error) | ^\$ | ^<\S+>$
    | \bbuild failed\b | failed to push some refs | could not compile | ^npm \S+ (?:code|a complete log)
    | ^traceback""",
    re.NOFLAG,
)
# Source code and diffs that are being read, and tests that pass, may mention any error.
_IS_QUOTED = re.compile(
    r"""\d+\s*[|:\u2502\u2192]|\S+:\d+:\s\s|[+\u2502\u2514\u2713\u2714#"']|\*(?!\* \()|```|- |//"""
    r"|throw |> (?:Task|[^A-Z])|\(pass\)"
)
_SHELL_PREFIX = re.compile(
    r"^(?:\(eval\)|\S*sh)(?::\d+)?: (?:line \d+: |\d+: )?|</?tool_use_error>|^Output: |^\u2502 (?=Error)"
)
_JSON_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)+)')
_PATH = re.compile(r"""(?<![\w:/@.-])(?:(?:~?/|[A-Z]:\\)[^\s'"`,)]+|[\w./@-]++:\d+(?::\d+)?)""")
_GLOB = re.compile(r"[*?\[][^/=\s]*=?")
_QUOTATION = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)""")
_VARIES = re.compile(r"(?<!\S)[^\s/]*+/\S*|\b[0-9a-f]{7,}\b|(?<![a-z\d])\d+")


@dataclass(frozen=True)
class ErrorLine:
    text: str  # without absolute paths
    fault: Fault
    tests_failed: bool = False  # so the line may only be one that they logged
    path: str = ""  # the first absolute one that was left out

    @property
    def pattern(self) -> str:
        """What two occasions of the same error have in common. The name of what doesn't exist is part of that."""
        text = self.text.lower()
        if self.fault in (Fault.UNFORMATTED, Fault.UNMATCHED_GLOB):
            return ""
        if self.fault is Fault.BAD_OPTION and (
            option := re.search(r"""(?:-- |['"`]|\s(?=-))-*([\w-]+)\W*(?:found)?$""", text)
        ):
            return option[1]
        if self.fault is Fault.MISUSE and (sign := _PATTERNS[self.fault].search(text)):
            return sign[0]
        if self.fault is not Fault.BAD_OPTION and (self.fault is not Fault.MISSING or "script" in text):
            text = _QUOTATION.sub("_", text)
        elif self.fault is Fault.MISSING:
            # Shells word it differently, and one team may use several.
            return re.sub(r"^(\S+): (?:command )?not found$", r"command not found: \1", text)[:80]
        return " ".join(re.findall(r"\w+", _VARIES.sub("_", text))[:TELLING_WORDS])

    @property
    def is_anyones(self) -> bool:
        """Whether it is the same error whichever program ran into it, as a long line or a missing program is."""
        is_long = self.pattern.count(" ") >= 2 and self.fault not in (Fault.BAD_OPTION, Fault.CODE)
        return is_long or self.fault in (Fault.MISSING, Fault.UNMATCHED_GLOB, Fault.MISUSE, Fault.UNFORMATTED)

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
    tallies = {number for number, lower in telling if _TALLY.search(lower)}
    found = _first_sign(telling, tallies, failed=failed)
    if failed and not found:
        found = _without_a_sign(telling, tallies, line_count=sum(map(bool, lines)))
    if not found:
        return None
    number, fault = found
    path = next((path for path in _PATH.findall(lines[number]) if is_absolute(path)), "")
    return ErrorLine(_quotable(fault, *lines[number : number + 2]), fault, bool(tallies), path)


def _first_sign(lines: list[tuple[int, str]], tallies: set[int], *, failed: bool) -> tuple[int, Fault] | None:
    """The number of the first line with the most telling kind of sign."""
    for fault, sign in [*_PATTERNS.items(), (Fault.OTHER, _COMPLAINS)]:
        for number, lower in lines if failed or fault in _BAD_CALLS else ():
            if sign.search(lower) and not (fault is Fault.OTHER and number in tallies):
                return number, fault
    return None


def _without_a_sign(lines: list[tuple[int, str]], tallies: set[int], *, line_count: int) -> tuple[int, Fault] | None:
    """A few lines and no more are the message itself, however it is worded."""
    causes = [(len(lower), number) for number, lower in lines if number not in tallies and " " in lower]
    if causes and line_count - len(tallies) <= LINES_OF_A_MESSAGE:
        return max(causes)[1], Fault.OTHER
    return (min(tallies), Fault.CODE) if tallies else None


def _quotable(fault: Fault, line: str, following: str = "") -> str:
    if message := _JSON_MESSAGE.search(line):
        line = message[1]
    elif fault is Fault.UNMATCHED_GLOB and "/" in line:
        line = f"{line.partition(':')[0]}: \u2026{glob[0] if (glob := _GLOB.search(line)) else ''}"
    elif line.endswith(":") and following and (" " not in following or len(line) < 40):
        line = f"{line} {following}"
    return shortened(_PATH.sub("\u2026", line).lstrip("\u00d7\u2716\u2026 :"), LINE_CHARS)
