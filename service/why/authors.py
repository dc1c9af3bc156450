"""Weighs the evidence, and names the authors. Naming nobody is better than naming the wrong session."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from service.catalog import Row
from service.why.evidence import About, Commit, File, Question

CLOCK_SLACK = timedelta(minutes=2)
LONGEST_UNCOMMITTED = timedelta(days=1)  # for an edit none of whose lines can be found in the commit
LINES_OF_A_MOVED_FILE = 3  # so many must match before a file of the same name elsewhere counts as the same file
SHORTEST_TELLING_SUBJECT = 20

# What each kind of evidence adds to the share of the lines that a session wrote.
WORTH = {"commit": 0.5, "subject": 0.3, "files": 0.3}
ENOUGH_OF_A_COMMIT = 0.3

_NEVER = datetime.max.replace(tzinfo=UTC) - CLOCK_SLACK


@dataclass
class Author:
    family: int  # the session's id, or its parent's
    lines: int = 0
    files: int = 0
    committed: str | None = None  # `commit` if it made this very one; `subject` if only the message is the same
    # The record to show, and what makes it the best: lines matched, then time.
    best: Row = field(default_factory=dict)
    _best_by: tuple[int, datetime] | None = None

    @property
    def matched_by(self) -> list[str]:
        ways = {"lines": self.lines, self.committed or "": self.committed, "file": self.files and not self.lines}
        return [way for way, holds in ways.items() if holds]

    def offer(self, record: Row, lines: int) -> None:
        if self._best_by is None or (lines, record["at"]) > self._best_by:
            self.best, self._best_by = record, (lines, record["at"])


def authors_of(question: Question, edits: Sequence[Row], commits: Sequence[Row]) -> list[Author]:
    """Best first."""
    authors: dict[int, Author] = {}

    def author(record: Row) -> Author:
        return authors.setdefault(record["family"], Author(record["family"]))

    made = [(record, how) for record in commits for commit in question.commits if (how := _made(record, commit))]
    for record, how in made:
        author(record).committed = "commit" if "commit" in (how, author(record).committed) else how
        author(record).offer(record, -1)
    committers = {record["family"] for record, how in made if how == "commit"}
    by_name = defaultdict(list)
    for edit in edits:
        by_name[edit["name"]].append(edit)
    for file in question.files:
        named = [edit for name in file.names for edit in by_name[name]]
        for edit, lines in _lines_written(file, named, question, committers):
            author(edit).lines += lines
            author(edit).offer(edit, lines)
        for edit in {
            edit["family"]: edit for edit in named if file.is_at(edit) and _is_timely(edit, question)
        }.values():
            author(edit).files += 1
            author(edit).offer(edit, 0)
    kept = [each for each in authors.values() if _is_worth_naming(each, question)]
    # A fork ties with its original, which was stored first.
    return sorted(kept, key=lambda each: (_score(each, question), each.best["at"], -each.family), reverse=True)


def _made(record: Row, commit: Commit) -> str | None:
    """A rebase changes a commit's hash, and keeps its author's time and its subject."""
    sha, subject, start, end = record["sha"], record["subject"], record["at"], record["ended_at"]
    has_its_hash = sha and (commit.sha.startswith(sha) or sha.startswith(commit.sha))
    if not (has_its_hash or subject in commit.subjects):
        return None
    if commit.authored_at and start - CLOCK_SLACK <= commit.authored_at <= end + CLOCK_SLACK:
        return "commit"
    if not record["is_certain"]:
        return None
    return "commit" if has_its_hash else "subject" if len(subject) >= SHORTEST_TELLING_SUBJECT else None


def _lines_written(
    file: File, edits: Sequence[Row], question: Question, committers: set[int]
) -> Iterator[tuple[Row, int]]:
    """Each line goes to one edit, since several may have written it: a rewrite of a whole file repeats them all."""
    deadline = max((each.committed_at or _NEVER for each in question.commits), default=_NEVER) + CLOCK_SLACK
    unclaimed, around = set(file.lines), {*file.lines, *file.nearby}

    def likelihood(edit: Row) -> tuple[object, ...]:
        is_in_time = edit["at"] <= deadline
        # With a commit's time to go by, the last to write the line before it. Otherwise the first to write it.
        order = edit["at"].timestamp() * (1 if is_in_time and deadline < _NEVER else -1)
        context = len(around.intersection(edit["lines"])) if question.about == About.LINES else 0
        return is_in_time, edit["family"] in committers, context, order, -edit["family"]

    for edit in sorted(edits, key=likelihood, reverse=True):
        is_this_file = file.is_at(edit) or len(around.intersection(edit["lines"])) >= LINES_OF_A_MOVED_FILE
        if is_this_file and (claimed := unclaimed.intersection(edit["lines"])):
            unclaimed -= claimed
            yield edit, len(claimed)


def _is_timely(edit: Row, question: Question) -> bool:
    """An edit that was made after one commit and before the next, to a file of the next, went into it."""
    return question.about == About.FILE or any(
        max(end - LONGEST_UNCOMMITTED, commit.previous_at or end - LONGEST_UNCOMMITTED) <= edit["at"] <= end
        for commit in question.commits
        if (end := commit.committed_at)
    )


def _share_of_lines(author: Author, question: Question) -> float:
    return author.lines / max(sum(len(file.lines) for file in question.files), 1)


def _score(author: Author, question: Question) -> float:
    # Where particular lines are asked about, whoever wrote one comes before whoever only committed it.
    lines = author.lines if question.about == About.LINES else _share_of_lines(author, question)
    return lines + WORTH.get(author.committed or "", 0) + WORTH["files"] * author.files / max(len(question.files), 1)


def _is_worth_naming(author: Author, question: Question) -> bool:
    if question.about == About.FILE:
        return bool(author.lines or author.files)
    if question.about == About.LINES:
        # A formatter or a script may have written the line, but then the session changed the file and committed it.
        return bool(author.lines or (author.files and author.committed))
    wrote_much = _share_of_lines(author, question) >= ENOUGH_OF_A_COMMIT
    changed_its_files = author.files and (author.lines or author.files >= len(question.files) / 2)
    return bool(author.committed or wrote_much or changed_its_files)
