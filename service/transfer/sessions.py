"""A session apart from its records: its projects, its audience, its editions and its working memory."""

from collections.abc import Sequence
from datetime import UTC, datetime

import orjson

from service.catalog import Db
from service.foundation.content import Json, compact_json
from service.foundation.errors import InvalidRequest
from service.grants import Grant
from service.grants.cursors import Cursors
from service.grants.merged_projects import allowed_projects
from service.memories.scopes import PROJECT, ensure_scope
from service.memories.working_memory import restore_working_memory
from service.runtime import Runtime
from service.sessions.access import claim_session, session_shelves
from service.sessions.records import SOURCE_ORDER
from service.sessions.sharing import Visibility, make_private, sharing_choices
from service.sessions.store import lock_session

SESSIONS_A_PAGE = 50

_PAGE = f"""
SELECT *, (SELECT projects FROM shelves WHERE id = shelf_id) FROM sessions
WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND erased_at IS NULL AND id > %(after)s ORDER BY id LIMIT {SESSIONS_A_PAGE}
"""

_EDITIONS = f"""
SELECT session_id, edition AS source_generation, durable_through FROM sources
WHERE session_id = ANY(%(ids)s::int8[]) ORDER BY {SOURCE_ORDER}
"""

# What was derived earlier says nothing that the records don't.
_WORKING_MEMORIES = """
SELECT session_id, (SELECT projects[1] FROM shelves WHERE id = scope_id) AS project_id, state, derived, as_of
FROM working_memories WHERE session_id = ANY(%(ids)s::int8[]) AND (invalidated_at IS NULL OR NOT derived)
ORDER BY as_of, accepted_at
"""


def export_sessions(runtime: Runtime, grant: Grant, *, cursor: str | None = None) -> Json:
    """In the order in which the server first saw them."""
    cursors = Cursors(runtime.catalog, grant, "exported sessions")
    (after,) = cursors.read(cursor) if cursor is not None else (0,)
    with runtime.catalog.reading() as db:
        shelf_ids = [shelf["id"] for shelf in session_shelves(db, grant, None)]
        sessions: dict[int, Json] = {
            session["id"]: {
                "session_uid": session["uid"],
                "owner": session["owner"],
                "project_ids": session["projects"],
                "visibility": Visibility.of(session),
                "started_at": session["started_at"],
                "editions": [],
                "working_memories": [],
            }
            for session in db.rows(_PAGE, shelf_ids=shelf_ids, after=after)
        }
        for edition in db.rows(_EDITIONS, ids=list(sessions)):
            sessions[edition.pop("session_id")]["editions"].append(edition)
        for entry in db.rows(_WORKING_MEMORIES, ids=list(sessions)):
            entry["state"] = orjson.Fragment(entry["state"])
            sessions[entry.pop("session_id")]["working_memories"].append(entry)
    has_more = len(sessions) == SESSIONS_A_PAGE
    return {"sessions": list(sessions.values()), "next_cursor": cursors.make([max(sessions)]) if has_more else None}


def restore_session(
    db: Db,
    grant: Grant,
    *,
    session_uid: str,
    project_ids: Sequence[str],
    visibility: str,
    started_at: datetime | None = None,
    working_memories: Sequence[Json] = (),
) -> Json:
    """It comes before the records. A batch may name only one of the projects, and so would show it to more people."""
    projects, now = allowed_projects(db, grant, project_ids, "project_ids"), datetime.now(UTC)
    known, choices = lock_session(db, grant, session_uid), sharing_choices(db, grant)
    was_alone = bool(known and projects and not known["projects"])
    is_private = visibility == Visibility.PRIVATE or was_alone
    is_private |= not known and any(choices.get(project) == Visibility.PRIVATE for project in projects)
    session = claim_session(db, grant, session_uid, projects, started_at, private_if_new=is_private)
    added = 0
    for entry in working_memories:
        if entry["project_id"] not in project_ids:
            raise InvalidRequest("working_memories.project_id: it is not one of project_ids.")
        place = {"session_id": session["id"], "scope_id": ensure_scope(db, grant, PROJECT + entry["project_id"])}
        as_of = min(entry["as_of"], now)
        added += restore_working_memory(
            db, compact_json(entry["state"]), as_of=as_of, derived=entry["derived"], **place
        )
    # A session that was shared after it was exported stays shared, unless it now gains something that was private.
    if is_private and (added or was_alone) and not session["private"]:
        make_private(db, session)
    return {"is_new": not known, "working_memories": added, "visibility": Visibility.of(session)}
