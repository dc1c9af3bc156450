"""Finds the jobs that no worker is going to run, and rings for them again; clears away the old ones."""

from service.jobs.heartbeats import record_heartbeat
from service.jobs.queues import Kind, Queue
from service.jobs.runner import MAX_ATTEMPTS
from service.runtime import Runtime

RING_AGAIN_SECONDS = 5
RINGS_PER_SWEEP = 300
KEEP_FINISHED_DAYS = 7
WORKER_LOST = "Its worker stopped before it ended."

# A job that keeps killing its worker never reports a failure, so its attempts are judged here.
_RELEASE_EXPIRED = f"""
UPDATE jobs SET lease = NULL, rung_at = NULL, parked = attempts >= %(max_attempts)s,
                state = CASE WHEN attempts >= %(max_attempts)s THEN 'failed' ELSE 'queued' END,
                finished_at = CASE WHEN attempts >= %(max_attempts)s THEN now() END,
                error = jsonb_build_object('class', 'internal', 'detail', '{WORKER_LOST}')
WHERE id = ANY(ARRAY(
    SELECT id FROM jobs WHERE queue = %(queue)s AND state = 'running' AND lease_until < now() FOR UPDATE SKIP LOCKED
))
"""

_MARK_UNDELIVERED = """
UPDATE jobs SET rung_at = now()
WHERE id = ANY(ARRAY(
    SELECT id FROM jobs
    WHERE queue = %(queue)s AND state = 'queued' AND run_after <= now()
        AND (rung_at IS NULL OR rung_at < now() - %(patience)s * interval '1 second')
    ORDER BY bulk, run_after LIMIT %(limit)s FOR UPDATE SKIP LOCKED
))
RETURNING id, kind, bulk
"""

_PRUNE = """
DELETE FROM jobs WHERE id = ANY(ARRAY(
    -- Nobody holds the id of the service's own jobs, and there is one for every batch.
    SELECT id FROM jobs WHERE finished_at < now() - interval '1 hour' AND NOT parked
        AND (principal IS NULL OR finished_at < now() - %(days)s * interval '1 day')
    LIMIT 50000
))
"""


def sweep(runtime: Runtime, queue: Queue) -> int:
    """Runs on the queue that it sweeps, so rings don't pile up while that queue has no worker."""
    with runtime.catalog.writing() as db:
        record_heartbeat(db, queue.value)
        db.execute(_RELEASE_EXPIRED, queue=queue.value, max_attempts=MAX_ATTEMPTS)
        jobs = db.rows(_MARK_UNDELIVERED, queue=queue.value, patience=RING_AGAIN_SECONDS, limit=RINGS_PER_SWEEP)
        for job in jobs:
            db.ring_after_commit(Kind(job["kind"]).ring(job["id"], bulk=job["bulk"]))
    return len(jobs)


def prune_finished_jobs(runtime: Runtime) -> int:
    with runtime.catalog.writing() as db:
        return db.execute(_PRUNE, days=KEEP_FINISHED_DAYS)
