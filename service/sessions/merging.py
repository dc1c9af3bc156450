"""The sessions' part in merging a project into another. An empty `principal` stands for everybody."""

from collections.abc import Sequence

from service.catalog import Db
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.sessions.forgetting import visible_uids
from service.sessions.store import lock_sessions, shelve_session

_IN_PROJECT = """
FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE shelf.corpus = %(corpus)s AND %(project)s = ANY(shelf.projects) AND erased_at IS NULL
"""
_IDS = f"SELECT session.id {_IN_PROJECT} AND %(principal)s IN ('', session.owner) ORDER BY session.id LIMIT %(limit)s"
_HAS_OTHERS = f"SELECT EXISTS (SELECT {_IN_PROJECT} AND {VISIBLE} AND session.owner <> %(principal)s)"


def has_others(db: Db, grant: Grant, project_id: str) -> bool:
    return bool(db.value(_HAS_OTHERS, project=project_id, **grant.params))


def ids_in(db: Db, corpus: str, principal: str, project_id: str, limit: int) -> list[int]:
    return db.column(_IDS, corpus=corpus, principal=principal, project=project_id, limit=limit)


def move_sessions(db: Db, ids: Sequence[int], old_id: str, new_id: str, viewer: Grant | None) -> int:
    """Each stays as private as it is. Return how many of them the viewer can see."""
    for session in lock_sessions(db, ids):
        projects = {new_id if project == old_id else project for project in session["projects"]}
        shelve_session(db, session, projects, private=session["private"])
    return len(visible_uids(db, viewer, ids)) if viewer else 0
