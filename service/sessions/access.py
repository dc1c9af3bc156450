"""Who may read a session, and who may write to it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from service.catalog import Db, Row
from service.foundation.errors import ForbiddenScope, NotFound
from service.grants import EVERY_PROJECT, Grant, Role
from service.grants.grant import VISIBLE
from service.grants.shelves import ensure_shelf
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind

ERASED = "The session was erased, and can't be written to again."

# A request's `projects` narrows what the grant shows to the sessions that touch one of them.
_ASKED_FOR = f"{VISIBLE} AND (%(projects)s::text[] IS NULL OR shelf.projects && %(projects)s::text[])"

_SHELVES = f"SELECT id, projects, passages, terms FROM shelves shelf WHERE holds = 'sessions' AND {_ASKED_FOR}"

_FIND_VISIBLE = f"""
SELECT session.*, shelf.projects FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE session.corpus = %(corpus)s AND session.uid = %(uid)s AND session.erased_at IS NULL AND {_ASKED_FOR}
"""

_LOCK = "SELECT * FROM sessions WHERE corpus = %(corpus)s AND uid = %(uid)s FOR NO KEY UPDATE"

_CREATE = """
INSERT INTO sessions (corpus, uid, owner, shelf_id, indexed_shelf_id, started_at)
VALUES (%(corpus)s, %(uid)s, %(owner)s, %(shelf_id)s, %(shelf_id)s, coalesce(%(started_at)s, now()))
ON CONFLICT DO NOTHING
"""


def session_shelves(db: Db, grant: Grant, projects: Sequence[str] | None) -> list[Row]:
    return db.rows(_SHELVES, **_asked_for(grant, projects))


def visible_session(db: Db, grant: Grant, uid: str, projects: Sequence[str] | None = None) -> Row | None:
    return db.row(_FIND_VISIBLE, uid=uid, **_asked_for(grant, projects))


def require_session(db: Db, grant: Grant, uid: str, projects: Sequence[str] | None = None) -> Row:
    if session := visible_session(db, grant, uid, projects):
        return session
    raise NotFound("session_uid: no such session.")


def lock_session(db: Db, corpus: str, uid: str) -> Row | None:
    """Every write to a session takes this lock first."""
    if session := db.row(_LOCK, corpus=corpus, uid=uid):
        # In a second statement: the first may have waited for a writer, whose new shelf it would not see.
        session["projects"] = db.value("SELECT projects FROM shelves WHERE id = %(id)s", id=session["shelf_id"])
    return session


def may_write(grant: Grant, session: Row) -> bool:
    its_writer = session["owner"] == grant.principal or Role.ADMIN in grant.roles
    return its_writer and all(map(grant.allows, session["projects"]))


def claim_session(db: Db, grant: Grant, uid: str, projects: Collection[str], started_at: datetime | None = None) -> Row:
    """Lock the session for a write that touches `projects`, creating it for this principal if it is new."""
    if (session := lock_session(db, grant.corpus, uid)) is None:
        shelf_id = ensure_shelf(db, grant.corpus, "sessions", projects, grant.principal)
        db.execute(
            _CREATE, corpus=grant.corpus, uid=uid, owner=grant.principal, shelf_id=shelf_id, started_at=started_at
        )
        session = lock_session(db, grant.corpus, uid)
        assert session is not None
    if not may_write(grant, session):
        raise ForbiddenScope("The session's id is taken by a session that this token can't write to.")
    if session["erased_at"]:
        raise NotFound(ERASED)
    if not set(projects) <= set(session["projects"]):
        shelf_id = ensure_shelf(db, grant.corpus, "sessions", [*projects, *session["projects"]], session["owner"])
        db.execute("UPDATE sessions SET shelf_id = %(shelf_id)s WHERE id = %(id)s", id=session["id"], shelf_id=shelf_id)
        enqueue(db, grant.corpus, Work(Kind.RESHELVE_SESSION, {"session_id": session["id"]}))
    return session


def refuse_if_erased(db: Db, session_id: int) -> None:
    """For a job that was accepted before the erasure. It holds its scope's lock, which erasure then waits for."""
    if db.value("SELECT erased_at FROM sessions WHERE id = %(id)s", id=session_id):
        raise NotFound(ERASED)


def _asked_for(grant: Grant, projects: Sequence[str] | None) -> dict[str, object]:
    grant.require_projects(projects or (), "projects")
    return {**grant.params, "projects": None if not projects or EVERY_PROJECT in projects else list(projects)}
