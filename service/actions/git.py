"""What a command did to the repository: its commits, pull requests, branches and worktrees."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from service.actions.shell import Step, unquoted

LONGEST_SUBJECT = 200
MOST_REPORTED = 30

_PRINTED_COMMIT = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] (.+)$", re.MULTILINE)
_PULL_REQUEST = re.compile(r"https://[\w.-]+/[\w./-]{1,200}/(?:pull|merge_requests)/\d+")
_HASH = re.compile(r"(?<![\w-])[0-9a-f]{7,40}(?![\w-])")
_SWITCHED = re.compile(r"^Switched to (?:a new )?branch '([^'\n]{1,200})'", re.MULTILINE)
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "-b", "-B")


def commits_made(steps: Sequence[Step], output: str, *, failed: bool) -> list[tuple[str | None, str]]:
    """Each one's hash and subject. A command that fails at a later step, such as the push, has still committed."""
    commits = [step for step in steps if _arguments(step)[:1] in (["commit"], ["cherry-pick"], ["revert"])]
    if not commits:
        return []
    if printed := _PRINTED_COMMIT.findall(output):
        return [(sha, subject.strip()[:LONGEST_SUBJECT]) for sha, subject in printed]
    if failed or "nothing to commit" in output:
        return []
    return [(None, subject[:LONGEST_SUBJECT]) for step in commits if (subject := _subject(step))]


def hashes_in(report: str) -> list[str]:
    return list(dict.fromkeys(_HASH.findall(report)))[:MOST_REPORTED] if "ommit" in report else []


def pull_requests_opened(steps: Sequence[Step], output: str) -> list[str]:
    creates = any(re.search(r"\b(?:gh pr|glab mr) create\b", step.text[:200]) for step in steps)
    return _PULL_REQUEST.findall(output) if creates else []


def branch_switched_to(output: str) -> str | None:
    return next(reversed(_SWITCHED.findall(output)), None)


def worktrees_added(step: Step) -> Iterator[str]:
    if (arguments := _arguments(step))[:2] == ["worktree", "add"]:
        yield from arguments[2:3]


def applies_a_patch(step: Step) -> bool:
    return _arguments(step)[:1] in (["apply"], ["am"]) and not {"--check", "--stat", "--cached"} & set(step.words)


def _arguments(step: Step) -> list[str]:
    """Those given to git, without its options. A wrapper or a variable may stand before it."""
    if "git" not in step.words[:4]:
        return []
    words = step.words[step.words.index("git") :]
    return [
        unquoted(word) for before, word in pairwise(words) if before not in _OPTIONS_WITH_A_VALUE and word[0] != "-"
    ]


def _subject(commit: Step) -> str:
    given = (word for before, word in pairwise(commit.words) if re.fullmatch(r"-\w?m|--message", before))
    message = commit.here_document or unquoted(next(given, ""))
    return message.strip().partition("\n")[0].strip()
