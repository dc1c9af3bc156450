"""What ties sessions to the code in question: their edits and their commits. Reading a line is no tie."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from service.catalog import Db, Row
from service.catalog.parameters import array

LATEST_EDITS = 400  # of each file

# A subagent's work counts as its parent's, if the reader can see that too.
_ITS_SESSION = """
LATERAL (
    SELECT coalesce((
        SELECT id FROM sessions parent WHERE (corpus, uid, owner) = (session.corpus, session.parent_uid, session.owner)
            AND shelf_id = ANY(%(shelf_ids)s::int[]) AND erased_at IS NULL
    ), id) AS family
    FROM sessions session WHERE id = found.session_id AND shelf_id = ANY(%(shelf_ids)s::int[]) AND erased_at IS NULL
) visible
"""
_COLUMNS = "session_id, sequence, at, name, path, in_repository"
_ON_SHELVES = "shelf_id = ANY(%(shelf_ids)s::int[])"
_EDITS = f"""
SELECT found.*, family FROM unnest(%(names)s::text[]) wanted, LATERAL (
    (SELECT {_COLUMNS}, lines FROM edits WHERE {_ON_SHELVES} AND name = wanted AND lines && %(lines)s::int[])
    UNION
    (SELECT {_COLUMNS}, lines FROM edits WHERE {_ON_SHELVES} AND name = wanted ORDER BY at DESC LIMIT {LATEST_EDITS})
) found, {_ITS_SESSION}
"""
_COMMITS = f"""
SELECT found.*, family FROM (
    SELECT * FROM commits WHERE {_ON_SHELVES} AND subject = ANY(%(subjects)s::text[])
    UNION SELECT * FROM commits WHERE {_ON_SHELVES} AND left(sha, 7) = ANY(%(shas)s::text[])
) found, {_ITS_SESSION}
"""


class About(StrEnum):
    COMMIT = "commit"
    LINES = "lines"
    FILE = "file"


@dataclass(frozen=True)
class File:
    paths: Sequence[str]  # its name now, and any that it had before
    lines: Sequence[int] = ()  # keys, as `backstory.common.lines` makes them
    nearby: Sequence[int] = ()  # of the lines around those, which tell two authors of one line apart

    def is_at(self, edit: Row) -> bool:
        """A session that began in a subfolder knows only a path's tail, and one that began above it knows more."""
        path = f"/{edit['path']}"
        return any(
            f"/{each}".endswith(path) or (path.endswith(f"/{each}") and (not edit["in_repository"] or "/" in each))
            for each in self.paths
        )

    @property
    def names(self) -> set[str]:
        return set(map(posixpath.basename, self.paths))


@dataclass(frozen=True)
class Commit:
    sha: str
    subjects: Sequence[str] = ()  # its own, and those of the commits that it squashes
    authored_at: datetime | None = None
    committed_at: datetime | None = None
    previous_at: datetime | None = None  # when any of its files was last committed before it


@dataclass(frozen=True)
class Question:
    about: str
    files: Sequence[File] = field(default_factory=list)
    commits: Sequence[Commit] = field(default_factory=list)  # the one asked about, or those that last touched the lines


def edits_of(db: Db, shelf_ids: Sequence[int], question: Question) -> list[Row]:
    names = sorted({name for file in question.files for name in file.names})
    lines = array({key for file in question.files for key in file.lines})
    return db.rows(_EDITS, shelf_ids=array(shelf_ids), names=names, lines=lines) if names else []


def commits_of(db: Db, shelf_ids: Sequence[int], question: Question) -> list[Row]:
    subjects = [subject for commit in question.commits for subject in commit.subjects if subject]
    shas = [commit.sha[:7] for commit in question.commits]
    return db.rows(_COMMITS, shelf_ids=array(shelf_ids), subjects=subjects, shas=shas) if shas else []
