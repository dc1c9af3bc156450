"""The statements that change digests and what is stored beside them. Their callers hold `lock_digest`."""

import posixpath
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from psycopg.types.json import Jsonb

from backstory.common.lines import line_keys
from service.actions.kinds import Changed, Committed
from service.catalog import Db
from service.digests.follower import Findings, Follower
from service.digests.titles import says_little
from service.foundation.content import compact_json

MOST_LINES = 5000  # of one edit

_SAVE = """
INSERT INTO digests (session_id, source_id, shelf_id, through, events, state, automated, substantial, goal, outcome,
                     branches, files, commits, pull_requests, open_tasks, open_request, marks, active_at)
VALUES (%(session_id)s, %(source_id)s, %(shelf_id)s, %(through)s, %(events)s, %(state)s, %(automated)s, %(substantial)s,
        %(goal)s, %(outcome)s, %(branches)s, %(files)s, %(commits)s, %(pull_requests)s, %(open_tasks)s,
        %(open_request)s, %(marks)b::int8[], %(active_at)s)
"""
_EDIT_COLUMNS = {
    "session_id": "int8",
    "shelf_id": "int4",
    "sequence": "int8",
    "at": "timestamptz",
    "name": "text",
    "path": "text",
    "in_repository": "bool",
    "lines": "int4[]",
}
_COMMIT_COLUMNS = {
    "session_id": "int8",
    "shelf_id": "int4",
    "sequence": "int8",
    "at": "timestamptz",
    "ended_at": "timestamptz",
    "sha": "text",
    "subject": "text",
    "is_certain": "bool",
}
_FIX_COLUMNS = {
    "session_id": "int8",
    "shelf_id": "int4",
    "matter": "int8",
    "error_sequence": "int8",
    "last_sequence": "int8",
    "text": "text",
    "is_general": "bool",
}
# A session keeps its latest sighting of a matter, unless only an earlier one has the remedy, as in `Findings.see`.
_SEE = """
INSERT INTO sightings AS earlier
SELECT %(session_id)s, %(shelf_id)s, * FROM jsonb_to_recordset(%(sightings)s::jsonb) AS seen (
    kind text, matter int8, first_sequence int8, last_sequence int8, at timestamptz, mark int8, details jsonb
)
ON CONFLICT (session_id, kind, matter)
DO UPDATE SET at = excluded.at, (first_sequence, last_sequence, mark, details) = (
    SELECT first_sequence, last_sequence, mark, details FROM (SELECT excluded.* UNION ALL SELECT earlier.*) either
    ORDER BY details ->> 'remedy' IS NULL, last_sequence DESC LIMIT 1
)
"""


class Bookmark(NamedTuple):
    """How far a digest has got, and where it lies."""

    session_id: int
    source_id: int
    shelf_id: int
    through: int = 0  # the highest sequence that it has followed
    events: int = 0  # how many it has followed


class Withdrawn(NamedTuple):
    """Sightings that are gone from a shelf, so that its lessons must be weighed again."""

    shelf_id: int
    matters: list[int]


def lock_digest(db: Db, session_id: int) -> None:
    db.lock(f"digest {session_id}")


def save_digest(db: Db, place: Bookmark, follower: Follower, files: list[str], active_at: datetime) -> None:
    digest = follower.digest
    db.execute("DELETE FROM digests WHERE session_id = %(id)s", id=place.session_id)
    db.execute(
        _SAVE,
        **place._asdict(),
        **{name: getattr(digest, name) for name in ("automated", "goal", "outcome", "branches", "pull_requests")},
        state=follower.dump(),
        substantial=digest.is_substantial,
        open_request="" if digest.last_answer or says_little(digest.last_request) else digest.last_request,
        files=files,
        commits=Jsonb(digest.commits),
        open_tasks=list(digest.open_tasks.values()),
        marks=[mark for mark in (digest.opening_mark, digest.call_mark) if mark],
        active_at=active_at,
    )


def add_findings(db: Db, place: Bookmark, found: Findings, active_at: datetime) -> None:
    """What has no time of its own is dated `active_at`."""
    where = place.session_id, place.shelf_id
    edits = [(*where, *_edit_row(edit, path, active_at)) for edit, path in found.edits]
    commits = [(*where, *_commit_row(commit, active_at)) for commit in found.commits]
    fixes = [(*where, *fix) for fix in found.fixes]
    for table, columns, rows in (
        ("edits", _EDIT_COLUMNS, edits),
        ("commits", _COMMIT_COLUMNS, commits),
        ("fixes", _FIX_COLUMNS, fixes),
    ):
        if rows:
            db.copy(table, columns, rows)
    if sightings := [
        {**vars(each), "at": min(each.at or active_at, active_at).isoformat()} for each in found.sightings.values()
    ]:
        db.execute(_SEE, session_id=place.session_id, shelf_id=place.shelf_id, sightings=compact_json(sightings))


def delete_digest(db: Db, session_id: int) -> tuple[Counter[str], Withdrawn | None]:
    """With all that is stored beside it."""
    for table in ("edits", "commits", "fixes"):
        db.execute(f"DELETE FROM {table} WHERE session_id = %(id)s", id=session_id)
    matters = db.column("DELETE FROM sightings WHERE session_id = %(id)s RETURNING matter", id=session_id)
    shelf_id = db.value("DELETE FROM digests WHERE session_id = %(id)s RETURNING shelf_id", id=session_id)
    return Counter(digests=int(shelf_id is not None)), Withdrawn(shelf_id, matters) if matters else None


def _edit_row(edit: Changed, path_in_repository: str | None, active_at: datetime) -> tuple[object, ...]:
    name, path = posixpath.basename(edit.path), path_in_repository or edit.path
    return edit.sequence, edit.at or active_at, name, path, bool(path_in_repository), line_keys(edit.added)[:MOST_LINES]


def _commit_row(commit: Committed, active_at: datetime) -> tuple[object, ...]:
    times = commit.at or active_at, commit.ended_at or active_at
    return commit.sequence, *times, commit.sha, commit.subject, commit.is_certain
