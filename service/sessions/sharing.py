"""Sharing sessions with their projects, and taking them back. It takes effect as the request commits."""

from collections.abc import Iterable
from enum import StrEnum

from service.catalog import Db, Row
from service.foundation.errors import ForbiddenScope
from service.grants import Grant
from service.grants.merged_projects import allowed_projects
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.sessions.access import may_write, require_session
from service.sessions.families import lock_family
from service.sessions.store import lock_session, lock_sessions, shelve_session

_OWN_SESSIONS = """
SELECT session.id FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE shelf.corpus = %(corpus)s AND %(project)s = ANY(shelf.projects) AND session.owner = %(principal)s
    AND erased_at IS NULL ORDER BY session.id
"""
_CHOOSE = """
INSERT INTO sharing_choices VALUES (%(corpus)s, %(principal)s, %(project)s, %(visibility)s)
ON CONFLICT (corpus, principal, project) DO UPDATE SET visibility = excluded.visibility
"""
_HAS_CHOSEN = """
SELECT true FROM sharing_choices WHERE (corpus, principal, project) = (%(corpus)s, %(principal)s, %(project)s)
"""
# Where someone chose differently for the two, their sessions stay private.
_MOVE_CHOICES = """
WITH moved AS (
    DELETE FROM sharing_choices WHERE corpus = %(corpus)s AND project = %(old_id)s AND %(principal)s IN ('', principal)
    RETURNING principal, visibility
)
INSERT INTO sharing_choices SELECT %(corpus)s, principal, %(new_id)s, visibility FROM moved
ON CONFLICT (corpus, principal, project) DO UPDATE SET visibility = 'private' WHERE excluded.visibility = 'private'
"""
# The principal's own choice comes last, and so overrides one that was made for everybody.
_CHOICES = """
SELECT project, visibility FROM sharing_choices WHERE corpus = %(corpus)s AND principal IN ('', %(principal)s)
ORDER BY principal
"""


class Visibility(StrEnum):
    PROJECT = "project"
    PRIVATE = "private"

    @classmethod
    def of(cls, session: Row) -> "Visibility":
        return cls.PRIVATE if session["private"] else cls.PROJECT


def accept_session_sharing(db: Db, grant: Grant, session_uid: str, visibility: str) -> Work:
    session = lock_session(db, grant, session_uid)
    if not (session and may_write(grant, session)) or session["erased_at"]:
        require_session(db, grant, session_uid)
        raise ForbiddenScope("Only its owner can share a session, and only its owner or an admin can unshare it.")
    if visibility == Visibility.PROJECT and session["owner"] != grant.principal:
        raise ForbiddenScope("Only its owner can share a session.")
    return _change(db, lock_family(db, session), visibility)


def accept_project_sharing(db: Db, grant: Grant, project_id: str, visibility: str) -> Work:
    """For the caller's own sessions there, and those still to come. Nobody shares on another's behalf."""
    (project_id,) = allowed_projects(db, grant, [project_id], "project_id")
    choice = {"corpus": grant.corpus, "principal": grant.principal, "project": project_id}
    db.execute(_CHOOSE, visibility=visibility, **choice)
    locked = lock_sessions(db, db.column(_OWN_SESSIONS, **choice))
    writable = [session for session in locked if may_write(grant, session)]
    families = {member["id"]: member for session in writable for member in lock_family(db, session)}
    return _change(db, families.values(), visibility)


def choose_unless_chosen(db: Db, grant: Grant, project_id: str, visibility: str) -> bool:
    """For the sessions that are still to come, and no others. Return whether that changed anything."""
    (project_id,) = allowed_projects(db, grant, [project_id], "project_id")
    choice = {"corpus": grant.corpus, "principal": grant.principal, "project": project_id}
    if db.value(_HAS_CHOSEN, **choice) or sharing_choices(db, grant).get(project_id) == visibility:
        return False
    return bool(db.execute(_CHOOSE, visibility=visibility, **choice))


def make_private(db: Db, session: Row) -> None:
    _change(db, lock_family(db, session), Visibility.PRIVATE)


def sharing_choices(db: Db, grant: Grant) -> dict[str, str]:
    """What import and the hooks should send each project's new sessions as, where someone has chosen."""
    rows = db.rows(_CHOICES, **grant.params)
    return {row["project"]: row["visibility"] for row in rows if grant.allows(row["project"])}


def move_sharing_choices(db: Db, corpus: str, principal: str, old_id: str, new_id: str) -> None:
    db.execute(_MOVE_CHOICES, corpus=corpus, principal=principal, old_id=old_id, new_id=new_id)


def _change(db: Db, sessions: Iterable[Row], visibility: str) -> Work:
    changing = [session for session in sessions if Visibility.of(session) != visibility]
    for session in changing:
        shelve_session(db, session, session["projects"], private=visibility == Visibility.PRIVATE)
    unshared_ids = [session["id"] for session in changing if session["private"]]
    return Work(
        Kind.FINISH_SHARING, {"visibility": visibility, "sessions": len(changing), "unshared_ids": unshared_ids}
    )
