"""Tells a writer which ids are in use. It could learn as much by writing to them, but that would create the rest."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.grants import Grant
from service.grants.end_users import namespace_of, uid_once_erased

_NAMED = """
SELECT *, (SELECT projects FROM shelves WHERE id = shelf_id) FROM sessions
WHERE corpus = %(corpus)s AND uid = ANY(%(uids)s::text[]) AND namespace = %(namespace)s
"""


def named_sessions(db: Db, grant: Grant, uids: Sequence[str]) -> dict[str, Row]:
    """The sessions that the caller means by these ids, whoever owns them and even if they are erased."""
    namespace = namespace_of(grant.principal)
    as_asked = {stored: uid for uid in uids for stored in (uid, uid_once_erased(uid, namespace))}
    return {as_asked[session["uid"]]: session for session in db.rows(_NAMED, uids=list(as_asked), **grant.params)}


def session_standings(db: Db, grant: Grant, uids: Sequence[str]) -> dict[str, str]:
    return {
        uid: "taken" if session["owner"] != grant.principal else "erased" if session["erased_at"] else "held"
        for uid, session in named_sessions(db, grant, uids).items()
    }
