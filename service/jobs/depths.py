"""How much of a corpus's work is waiting, and for how long."""

from service.catalog import Db, Row
from service.jobs.heartbeats import SILENT_SECONDS
from service.jobs.queues import AFTER_SEARCH
from service.jobs.runner import HUNG
from service.jobs.sweep import WORKER_LOST

_WAITS_ITS_TURN = f"bulk AND kind IN {tuple(kind.value for kind in AFTER_SEARCH)}"

# `corpus || ''` keeps Postgres off the index on corpus, which holds every finished job too.
_QUEUES = f"""
SELECT queue, count(*) AS depth, count(*) FILTER (WHERE awaited) AS pending,
       date_part('epoch', now() - min(created_at) FILTER (WHERE awaited)) AS oldest_pending_seconds,
       date_part('epoch', now() - min(run_after) FILTER (WHERE awaited AND NOT ({_WAITS_ITS_TURN}))) AS overdue_seconds
FROM jobs WHERE state IN ('queued', 'running') AND corpus || '' = %(corpus)s GROUP BY queue
"""

# A worker is lost at every restart, so only a job that has lost two is taken for the cause.
_STUCK = f"""
SELECT kind, error ->> 'detail' AS detail, count(*) OVER () AS jobs FROM jobs
WHERE state IN ('queued', 'running') AND corpus || '' = %(corpus)s AND (
    starts_with(error ->> 'detail', '{HUNG}')
    OR (error ->> 'detail' = '{WORKER_LOST}' AND attempts - (state = 'running')::int > 1)
) ORDER BY created_at LIMIT 1
"""


def queue_depths(db: Db, corpus: str) -> list[Row]:
    return db.rows(_QUEUES, corpus=corpus)


def oldest_stuck_job(db: Db, corpus: str) -> Row | None:
    """Of the unfinished jobs that hung or keep ending their workers: its `kind` and `detail`, and how many `jobs`."""
    return db.row(_STUCK, corpus=corpus)


def stalled_seconds(db: Db, corpus: str) -> float:
    """How long accepted work has waited, if that is too long; otherwise 0."""
    waited = max((queue["overdue_seconds"] or 0 for queue in queue_depths(db, corpus)), default=0)
    return waited if waited > SILENT_SECONDS else 0
