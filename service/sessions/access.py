"""Who may read a session, and who may write to it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from service.catalog import Db, Row
from service.catalog.parameters import text_array
from service.foundation.errors import ForbiddenScope, NotFound
from service.grants import EVERY_PROJECT, Grant, Role
from service.grants.grant import VISIBLE
from service.grants.merged_projects import allowed_projects
from service.sessions.store import create_session, lock_session, shelve_session

ERASED = "The session was erased, and can't be written to again."

# A request's `projects` narrows what the grant shows to the sessions that touch one of them.
_ASKED_FOR = f"{VISIBLE} AND (%(projects)s::text[] IS NULL OR shelf.projects && %(projects)s::text[])"

_SHELVES = f"SELECT id, projects, passages, terms FROM shelves shelf WHERE holds = 'sessions' AND {_ASKED_FOR}"
_SHELVES_UNLESS_MERGED = f"""{_SHELVES}
    AND NOT EXISTS (SELECT FROM merged_projects WHERE corpus = %(corpus)s AND old_id = ANY(%(projects)s::text[]))
"""

_FIND_VISIBLE = f"""
SELECT session.*, shelf.projects FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE session.corpus = %(corpus)s AND session.uid = %(uid)s AND session.namespace = %(namespace)s
    AND session.erased_at IS NULL AND {_ASKED_FOR}
"""


def session_shelves(db: Db, grant: Grant, projects: Sequence[str] | None) -> list[Row]:
    # Every search comes this way, and its projects have seldom been merged. Assuming so saves it a round trip.
    is_plain = projects and EVERY_PROJECT not in projects and all(map(grant.allows, projects))
    if is_plain and (shelves := db.rows(_SHELVES_UNLESS_MERGED, projects=text_array(projects or ()), **grant.params)):
        return shelves
    return db.rows(_SHELVES, **_asked_for(db, grant, projects))


def visible_session(db: Db, grant: Grant, uid: str, projects: Sequence[str] | None = None) -> Row | None:
    return db.row(_FIND_VISIBLE, uid=uid, **_asked_for(db, grant, projects))


def require_session(db: Db, grant: Grant, uid: str, projects: Sequence[str] | None = None) -> Row:
    if session := visible_session(db, grant, uid, projects):
        return session
    raise NotFound("There is no such session. It may have been erased.")


def may_erase(grant: Grant, session: Row) -> bool:
    is_keeper = session["owner"] == grant.principal or Role.ADMIN in grant.roles
    return is_keeper and all(map(grant.allows, session["projects"]))


def may_write(grant: Grant, session: Row) -> bool:
    return may_erase(grant, session) and (session["owner"] == grant.principal or not session["private"])


def claim_session(
    db: Db,
    grant: Grant,
    uid: str,
    projects: Collection[str],
    started_at: datetime | None = None,
    *,
    private_if_new: bool = False,
) -> Row:
    """Lock the session for a write that touches `projects`, creating it for this principal if it is new."""
    if (session := lock_session(db, grant, uid)) is None:
        session = create_session(db, grant, uid, projects, started_at, private=private_if_new or grant.is_end_user)
    if not may_write(grant, session):
        raise ForbiddenScope("The session's id is taken by a session that this token can't write to.")
    if session["erased_at"]:
        raise NotFound(ERASED)
    shelve_session(db, session, {*projects, *session["projects"]}, private=session["private"])
    return session


def refuse_if_erased(db: Db, session_id: int) -> None:
    """For a job that was accepted before the erasure. It holds its scope's lock, which erasure then waits for."""
    if db.value("SELECT erased_at FROM sessions WHERE id = %(id)s", id=session_id):
        raise NotFound(ERASED)


def _asked_for(db: Db, grant: Grant, projects: Sequence[str] | None) -> dict[str, object]:
    projects = allowed_projects(db, grant, projects or (), "projects")
    return {**grant.params, "projects": None if not projects or EVERY_PROJECT in projects else projects}
