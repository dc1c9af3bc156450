"""How much of a corpus's work is waiting, and for how long."""

from service.catalog import Db, Row

# Beat ticks every two seconds, so this much silence is no accident.
SILENT_SECONDS = 12

_QUEUES = """
SELECT queue, count(*) AS depth, count(*) FILTER (WHERE awaited) AS pending,
       date_part('epoch', now() - min(created_at) FILTER (WHERE awaited)) AS oldest_pending_seconds,
       date_part('epoch', now() - min(run_after) FILTER (WHERE awaited)) AS overdue_seconds
FROM jobs WHERE state IN ('queued', 'running') AND corpus || '' = %(corpus)s GROUP BY queue
"""


def queue_depths(db: Db, corpus: str) -> list[Row]:
    return db.rows(_QUEUES, corpus=corpus)


def stalled_seconds(db: Db, corpus: str) -> float:
    """How long accepted work has waited, if that is too long; otherwise 0."""
    waited = max((queue["overdue_seconds"] or 0 for queue in queue_depths(db, corpus)), default=0)
    return waited if waited > SILENT_SECONDS else 0
