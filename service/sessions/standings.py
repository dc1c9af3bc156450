"""Tells a writer which ids are in use. It could learn as much by writing to them, but that would create the rest."""

from collections.abc import Sequence

from service.catalog import Db
from service.grants import Grant

_STANDINGS = """
SELECT uid,
    CASE WHEN owner <> %(principal)s THEN 'taken' WHEN erased_at IS NULL THEN 'held' ELSE 'erased' END AS standing
FROM sessions WHERE corpus = %(corpus)s AND uid = ANY(%(uids)s::text[]) AND namespace = %(namespace)s
"""


def session_standings(db: Db, grant: Grant, uids: Sequence[str]) -> dict[str, str]:
    return {row["uid"]: row["standing"] for row in db.rows(_STANDINGS, uids=list(uids), **grant.params)}
