"""A session's working memory, as its digest has it."""

from datetime import datetime
from typing import NamedTuple

from service.catalog import Db
from service.digests.following import catch_up
from service.foundation.content import Json

MOST_FILES, MOST_TASKS = 20, 15

_STORED = "SELECT files, active_at FROM digests WHERE session_id = %(id)s"


class Derived(NamedTuple):
    state: Json
    as_of: datetime


def derive_working_memory(db: Db, session_id: int) -> Derived | None:
    if (follower := catch_up(db, session_id)) is None:
        return None
    digest, stored = follower.digest, db.one(_STORED, id=session_id)
    parts = {
        "goal": digest.goal,
        "last_request": digest.last_request,
        "last_answer": digest.last_answer,
        "files_changed": stored["files"][-MOST_FILES:],
        "open_todos": list(digest.open_tasks.values())[:MOST_TASKS],
        "unresolved_errors": list(digest.errors.values()),
    }
    state = {name: value for name, value in parts.items() if value}
    return Derived(state, stored["active_at"]) if state else None
