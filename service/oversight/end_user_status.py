"""Status as an end user gets it: their own waiting work alone, since the corpus's would show what others are doing."""

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant
from service.jobs.queues import Queue

# The service's own jobs have no principal, and name a batch, a session or a shelf.
_WAITING = """
WITH shelf AS (SELECT id FROM shelves WHERE corpus = %(corpus)s AND owner = %(principal)s)
SELECT queue, false AS is_passage, count(*) AS pending, date_part('epoch', now() - min(created_at)) AS seconds
FROM jobs WHERE state IN ('queued', 'running') AND corpus || '' = %(corpus)s AND awaited AND (
    principal = %(principal)s OR (payload ->> 'shelf_id')::int IN (TABLE shelf) OR %(principal)s = (
        SELECT owner FROM sessions WHERE id = coalesce((payload ->> 'session_id')::int8, (
            SELECT (SELECT session_id FROM sources WHERE id = source_id) FROM batches
            WHERE id = (payload ->> 'batch')::int8
        ))
    )
) GROUP BY queue
UNION ALL
SELECT 'embedding', true, count(*), date_part('epoch', now() - min(enqueued_at)) FROM embedding_queue
WHERE shelf_id IN (TABLE shelf) AND strikes = 0
    AND generation_id = (SELECT id FROM generations WHERE corpus = %(corpus)s AND active AND NOT paused)
"""


def end_user_status(db: Db, grant: Grant) -> Json:
    """Problems are the operator's, who asks as the token itself."""
    waiting = db.rows(_WAITING, **grant.params)
    jobs = {each["queue"]: each["pending"] for each in waiting if not each["is_passage"]}
    return {
        "state": "ok",
        "pending": sum(each["pending"] for each in waiting),
        "oldest_pending_seconds": round(max(each["seconds"] or 0 for each in waiting), 3),
        "failed": 0,
        "to_rebuild": 0,
        "embedding_backlog": sum(each["pending"] for each in waiting if each["is_passage"]),
        "queues": {name.value: 0 for name in Queue} | jobs,
        "problems": [],
    }
