"""A session's subagents. They repeat its text, so they are shared, unshared and erased with it.

Anyone can name any session as a parent, so only a session of the same owner counts as its subagent.
"""

from service.catalog import Db, Row
from service.sessions.store import lock_session

_CHILDREN = """
SELECT uid FROM sessions WHERE corpus = %(corpus)s AND parent_uid = %(uid)s AND owner = %(owner)s ORDER BY id
"""
_PARENT = "SELECT private, erased_at FROM sessions WHERE corpus = %(corpus)s AND uid = %(uid)s AND owner = %(owner)s"


def lock_family(db: Db, session: Row) -> list[Row]:
    """The session, which the caller has locked, and then its subagents at every depth."""
    corpus, family = session["corpus"], {session["uid"]: session}
    unvisited = [session["uid"]]
    while unvisited:
        _bar_new_children(db, corpus, parent_uid := unvisited.pop())
        for uid in db.column(_CHILDREN, corpus=corpus, uid=parent_uid, owner=session["owner"]):
            if uid not in family and (child := lock_session(db, corpus, uid)):
                family[uid] = child
                unvisited.append(uid)
    return list(family.values())


def parent_to_join(db: Db, corpus: str, uid: str, owner: str) -> Row | None:
    """The parent that a new subagent names. It can't be unshared or erased unnoticed until this transaction ends."""
    _bar_new_children(db, corpus, uid, shared=True)
    return db.row(_PARENT, corpus=corpus, uid=uid, owner=owner)


def _bar_new_children(db: Db, corpus: str, uid: str, *, shared: bool = False) -> None:
    db.lock(f"subagents of {corpus} {uid}", shared=shared)
