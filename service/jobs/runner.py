"""Runs one job under a lease. docs/architecture.md draws the states."""

import logging
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from psycopg.types.json import Jsonb

from service.catalog import Catalog, Db, Row
from service.foundation.content import Json
from service.foundation.errors import DependencyUnavailable, Refusal
from service.foundation.operation import describe_without_content, operation_id
from service.grants import Grant
from service.jobs.heartbeats import record_heartbeat
from service.jobs.queues import Kind
from service.jobs.watchdog import Watchdog
from service.runtime import Runtime

log = logging.getLogger(__name__)

LEASE_SECONDS = 10
MAX_ATTEMPTS = 6
FIRST_BACKOFF_SECONDS = 0.5
# Status looks for jobs whose error starts with this.
HUNG = "It hung"

_LEASE_UNTIL = f"clock_timestamp() + interval '{LEASE_SECONDS} seconds'"
_HELD = "id = %(id)s AND lease = %(lease)s"

_CLAIM = f"""
UPDATE jobs SET state = 'running', attempts = attempts + 1, coalescing_key = NULL,
                lease = %(lease)s, lease_until = {_LEASE_UNTIL}
WHERE id = %(id)s AND state = 'queued' AND run_after <= now()
RETURNING id, kind, bulk, queue, lease, corpus, granted, payload, result, attempts, operation_id, created_at
"""

_RENEW = f"UPDATE jobs SET lease_until = {_LEASE_UNTIL} WHERE {_HELD}"

_SAVE_PROGRESS = f"UPDATE jobs SET result = %(result)s WHERE {_HELD}"

_FINISH = f"""
UPDATE jobs SET state = %(state)s, result = %(result)s, error = %(error)s, payload = NULL, lease = NULL,
                finished_at = clock_timestamp()
WHERE {_HELD}
"""

_PUT_BACK = f"""
UPDATE jobs SET state = 'queued', attempts = attempts - %(refund)s, error = %(error)s, lease = NULL, rung_at = NULL,
                run_after = now() + %(delay)s::float8 * interval '1 second'
WHERE {_HELD}
"""

_PARK = f"""
UPDATE jobs SET state = 'failed', parked = true, error = %(error)s, lease = NULL, finished_at = now() WHERE {_HELD}
"""


class Wait(Exception):
    """The job can't go on yet. It runs again later, and spends no attempt."""

    def __init__(self, reason: str, seconds: float = 1) -> None:
        super().__init__(reason)
        self.seconds = seconds


class LeaseLost(Exception):
    """Another worker may have the job, so this one's work is rolled back."""


@dataclass
class Run:
    """What a handler gets. Its work on `db` commits together with the job's completion, or not at all."""

    runtime: Runtime
    db: Db
    job: Row
    watchdog: Watchdog

    @property
    def corpus(self) -> str:
        return str(self.job["corpus"])

    @property
    def payload(self) -> Json:
        return dict(self.job["payload"])

    @property
    def grant(self) -> Grant:
        """The caller's grant, as it was when the job was accepted."""
        return Grant.from_json(self.job["granted"])

    @property
    def progress(self) -> Json | None:
        """What the last `checkpoint` saved, in this attempt or an earlier one."""
        progress: Json | None = self.job["result"]
        return progress

    def checkpoint(self, progress: Json) -> None:
        """Commit the step so far, if this worker still holds the lease. The job's deadline starts again."""
        self._commit(_SAVE_PROGRESS, result=Jsonb(progress))
        self.watchdog.note_progress()
        self.job["result"] = progress

    def succeed(self, result: Json) -> None:
        self._commit(_FINISH, state="succeeded", result=Jsonb(result), error=None)

    def _commit(self, statement: str, **params: object) -> None:
        if not self.db.execute(statement, id=self.job["id"], lease=self.job["lease"], **params):
            raise LeaseLost
        self.db.commit()


# A handler returns the job's result, which holds ids and counts, never content: jobs outlive erasure.
Handler = Callable[[Run], Json]


def run_job(runtime: Runtime, job_id: str, handler: Handler) -> str:
    """Return the outcome, in a word. Nothing is raised, since Celery would publish the exception's text."""
    try:
        with runtime.catalog.reading() as db:
            job = db.row(_CLAIM, id=job_id, lease=uuid.uuid4().hex)
        if job is None:
            return "not due"
        operation_id.set(job["operation_id"] or job_id)
        with _watchdog(runtime, job) as watchdog:
            outcome = _attempt(runtime, job, handler, watchdog)
    except DependencyUnavailable as outage:
        log.warning("%s The sweep will deliver the job again.", outage, extra={"job_id": job_id})
        return "interrupted"
    log.info("job %s", outcome, extra={"job_id": job_id, "kind": job["kind"], "attempt": job["attempts"]})
    return outcome


def _attempt(runtime: Runtime, job: Row, handler: Handler, watchdog: Watchdog) -> str:
    record = partial(_record, runtime.catalog, job)
    try:
        with runtime.catalog.writing() as db:
            run = Run(runtime, db, job, watchdog)
            run.succeed(handler(run))
        return "succeeded"
    except LeaseLost:
        return "overtaken"
    except (Wait, DependencyUnavailable) as wait:
        record(_PUT_BACK, "dependency_unavailable", str(wait), refund=1, delay=getattr(wait, "seconds", 1))
        return "waiting"
    except Refusal as refusal:
        record(_FINISH, refusal.error_class, str(refusal), state="failed", result=None)
        return "refused"
    except Exception as error:
        detail = describe_without_content(error)
        log.error("job raised %s", detail, extra={"job_id": job["id"], "kind": job["kind"]})
        return _retry_or_park(runtime.catalog, job, detail, delay=FIRST_BACKOFF_SECONDS * 2 ** (job["attempts"] - 1))


def _watchdog(runtime: Runtime, job: Row) -> Watchdog:
    seconds = Kind(job["kind"]).deadline_seconds * runtime.settings.deadline_factor

    def renew_lease() -> None:
        with runtime.catalog.reading() as db:
            db.execute(_RENEW, id=job["id"], lease=job["lease"])
            record_heartbeat(db, job["queue"])

    def give_up(account: str) -> None:
        # It stays away for as long as it held the queue, so that the jobs behind it get their turn.
        _retry_or_park(runtime.catalog, job, f"{HUNG}: {account}", delay=seconds)

    return Watchdog(seconds, on_tick=renew_lease, on_hang=give_up)


def _retry_or_park(catalog: Catalog, job: Row, detail: str, *, delay: float) -> str:
    if job["attempts"] >= MAX_ATTEMPTS:
        _record(catalog, job, _PARK, "internal", detail)
        return "parked"
    _record(catalog, job, _PUT_BACK, "internal", detail, refund=0, delay=delay)
    return "retrying"


def _record(catalog: Catalog, job: Row, statement: str, error_class: str, detail: str, **params: object) -> None:
    with catalog.reading() as db:
        error = Jsonb({"class": error_class, "detail": detail})
        db.execute(statement, id=job["id"], lease=job["lease"], error=error, **params)
