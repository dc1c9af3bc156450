"""A session's subagents. They repeat its text, so they are shared, unshared and erased with it.

Anyone can name any session as a parent, so only a session of the same owner counts as its subagent.
"""

from service.catalog import Db, Row
from service.grants import Grant
from service.sessions.store import NAMED, lock_sessions, naming

_CHILDREN = """
SELECT id FROM sessions WHERE corpus = %(corpus)s AND parent_uid = %(uid)s AND owner = %(owner)s ORDER BY id
"""
_PARENT = f"SELECT private, erased_at FROM sessions WHERE {NAMED} AND owner = %(principal)s"


def lock_family(db: Db, session: Row) -> list[Row]:
    """The session, which the caller has locked, and then its subagents at every depth."""
    corpus, family = session["corpus"], {session["uid"]: session}
    unvisited = [session["uid"]]
    while unvisited:
        _bar_new_children(db, corpus, session["owner"], parent_uid := unvisited.pop())
        for child in lock_sessions(db, db.column(_CHILDREN, corpus=corpus, uid=parent_uid, owner=session["owner"])):
            if child["uid"] not in family:
                family[child["uid"]] = child
                unvisited.append(child["uid"])
    return list(family.values())


def parent_to_join(db: Db, grant: Grant, uid: str) -> Row | None:
    """The parent that a new subagent names. It can't be unshared or erased unnoticed until this transaction ends."""
    _bar_new_children(db, grant.corpus, grant.principal, uid, shared=True)
    return db.row(_PARENT, **naming(grant, uid))


def _bar_new_children(db: Db, corpus: str, owner: str, uid: str, *, shared: bool = False) -> None:
    db.lock(f"subagents of {corpus} {owner} {uid}", shared=shared)
