"""The sessions' part in erasure: hiding them as the request commits, and later deleting their records."""

from collections import Counter
from collections.abc import Iterator, Sequence

from service.catalog import Db, Row
from service.foundation.errors import ForbiddenScope, InvalidRequest, NotFound
from service.grants import Grant, Role
from service.grants.end_users import uid_once_erased
from service.grants.grant import VISIBLE
from service.grants.merged_projects import allowed_projects
from service.index.contents import remove_passages
from service.jobs.ledger import Work, cancel_jobs_of_session
from service.jobs.queues import Kind
from service.sessions.access import ERASED, may_erase, require_session
from service.sessions.chunking import lock_passages, passage_ids
from service.sessions.families import lock_family
from service.sessions.store import hide_session, lock_session, lock_sessions

PASSAGES_AT_ONCE = 2000
SAMPLED_MESSAGES = 50

_OF_PROJECT = """
SELECT session.id FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE shelf.corpus = %(corpus)s AND %(project)s = ANY(shelf.projects) AND erased_at IS NULL
    AND (%(is_admin)s OR session.owner = %(principal)s) ORDER BY session.id
"""
_OWN_SHELVES = "FROM shelves WHERE corpus = %(corpus)s AND owner = %(principal)s"
_ON_OWN_SHELVES = f"""
SELECT id, uid FROM sessions WHERE shelf_id = ANY(ARRAY(SELECT id {_OWN_SHELVES})) AND erased_at IS NULL ORDER BY id
"""
_SOURCES = "ARRAY(SELECT id FROM sources WHERE session_id = %(id)s)"
# A fork starts with a copy of its original's messages, times included. Agents don't agree on naming the original, so
# the copy itself is what tells: another session has the same words, said at the same moment.
_FORKS = f"""
SELECT DISTINCT copy.session_id FROM (
    SELECT said_at, fingerprint FROM passages WHERE source_id = ANY({_SOURCES}) ORDER BY place LIMIT {SAMPLED_MESSAGES}
) original JOIN passages copy USING (said_at, fingerprint)
WHERE copy.shelf_id = ANY(ARRAY(SELECT id FROM shelves shelf WHERE holds = 'sessions' AND {VISIBLE}))
    AND copy.session_id <> %(id)s
"""
_VISIBLE_UIDS = f"""
SELECT uid FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE session.id = ANY(%(ids)b::int8[]) AND erased_at IS NULL AND {VISIBLE} ORDER BY uid
"""


def accept_erasure(db: Db, grant: Grant, session_uid: str) -> Work:
    session = lock_session(db, grant, session_uid)
    if not (session and may_erase(grant, session)) or session["erased_at"]:
        require_session(db, grant, session_uid)
        raise ForbiddenScope("Only the session's owner or an admin can erase it.")
    _, *subagent_ids = _hide_family(db, session)
    return Work(Kind.ERASE_SESSION, {"session_id": session["id"], "subagent_ids": subagent_ids})


def accept_project_erasure(db: Db, grant: Grant, project_id: str) -> Work:
    """Of all that the caller may erase there. For an admin that includes others' private sessions."""
    if allowed_projects(db, grant, [project_id], "project_id") != [project_id]:
        raise InvalidRequest("project_id: it was merged into another project. To erase both, name that one.")
    session_ids: list[int] = []
    found = db.column(_OF_PROJECT, project=project_id, is_admin=Role.ADMIN in grant.roles, **grant.params)
    for session in lock_sessions(db, found):
        if not session["erased_at"] and may_erase(grant, session):
            session_ids += _hide_family(db, session)
    return Work(Kind.ERASE_PROJECT, {"project_id": project_id, "session_ids": session_ids})


def require_every_shelf(db: Db, user: Grant) -> None:
    """A receipt for an end user must mean all of them, so a token that is granted only a part is refused."""
    if not all(map(user.allows, db.column(f"SELECT DISTINCT unnest(projects) {_OWN_SHELVES}", **user.params))):
        raise ForbiddenScope("The end user has been in a project outside the token's grant.")


def hide_sessions_of(db: Db, user: Grant) -> list[int]:
    """For an end user, whose sessions are all private. Return their ids."""
    locked = lock_sessions(db, [each["id"] for each in db.rows(_ON_OWN_SHELVES, **user.params)])
    return _hide(db, [session for session in locked if not session["erased_at"]])


def live_uid(db: Db, owner: Grant, erased_uid: str) -> str:
    """What a tombstone's session is called here, which differs only if it is an end user's and has yet to be erased."""
    live = db.rows(_ON_OWN_SHELVES, **owner.params) if owner.is_end_user else []
    uids: dict[str, str] = {uid_once_erased(each["uid"], owner.principal): each["uid"] for each in live}
    return uids.get(erased_uid, erased_uid)


def fork_ids(db: Db, grant: Grant, session_id: int) -> list[int]:
    """The other visible sessions that hold a copy of this one's opening. Ask before its passages go."""
    return db.column(_FORKS, id=session_id, **grant.params)


def visible_uids(db: Db, grant: Grant, session_ids: Sequence[int]) -> list[str]:
    return db.column(_VISIBLE_UIDS, ids=session_ids, **grant.params)


def forget_passages(db: Db, corpus: str, session_id: int) -> Iterator[Counter[str]]:
    """In steps that the caller commits, so that a long session doesn't hold its project's locks throughout."""
    lock_passages(db, session_id)
    ids = passage_ids(db, session_id)
    for start in range(0, len(ids), PASSAGES_AT_ONCE):
        yield remove_passages(db, corpus, ids[start : start + PASSAGES_AT_ONCE])


def forget_events(db: Db, session_id: int) -> Counter[str]:
    events = db.execute(f"DELETE FROM events WHERE source_id = ANY({_SOURCES})", id=session_id)
    db.execute("DELETE FROM sources WHERE session_id = %(id)s", id=session_id)
    return Counter(events=events)


def _hide_family(db: Db, session: Row) -> list[int]:
    return _hide(db, lock_family(db, session))


def _hide(db: Db, sessions: Sequence[Row]) -> list[int]:
    for session in sessions:
        hide_session(db, session["id"])
        cancel_jobs_of_session(db, session["id"], NotFound(ERASED))
    return [session["id"] for session in sessions]
