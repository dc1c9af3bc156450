"""Adding jobs, and reading them back for callers."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import NotFound, Refusal, RevisionConflict
from service.foundation.operation import operation_id
from service.grants import Grant, Role
from service.jobs.queues import Kind

_ENQUEUE = """
INSERT INTO jobs (id, kind, queue, bulk, awaited, corpus, principal, granted, idempotency_key, coalescing_key,
                  session_id, operation_id, payload, run_after, rung_at)
VALUES (%(id)s, %(kind)s, %(queue)s, %(bulk)s, %(awaited)s, %(corpus)s, %(principal)s, %(granted)s, %(idempotency_key)s,
        %(coalescing_key)s, %(session_id)s, %(operation_id)s, %(payload)s,
        now() + %(delay)s::float8 * interval '1 second', CASE WHEN %(delay)s::float8 = 0 THEN now() END)
-- Updating the waiting job locks it, so that it can't start before this transaction's work is visible.
ON CONFLICT (coalescing_key) WHERE coalescing_key IS NOT NULL
DO UPDATE SET run_after = least(jobs.run_after, excluded.run_after)
RETURNING id
"""

_SHOWN = "id AS job_id, kind, state, parked, attempts, result, error, created_at, finished_at"
_VISIBLE = "corpus = %(corpus)s AND (%(admin)s OR principal = %(principal)s)"

_FIND = f"SELECT {_SHOWN} FROM jobs WHERE id = %(id)s AND {_VISIBLE}"

_FIND_BY_KEY = """
SELECT id FROM jobs WHERE corpus = %(corpus)s AND principal = %(principal)s AND idempotency_key = %(key)s
"""

_LIST = f"""
SELECT {_SHOWN} FROM jobs WHERE {_VISIBLE} AND (%(state)s::text IS NULL OR state = %(state)s)
ORDER BY parked DESC, created_at DESC LIMIT %(limit)s
"""

_IS_RUNNING = """
SELECT EXISTS (SELECT FROM jobs WHERE state = 'running' AND (queue, kind, corpus) = (%(queue)s, %(kind)s, %(corpus)s))
"""

_UNPARK = f"""
UPDATE jobs SET state = 'queued', parked = false, attempts = 0, error = NULL, finished_at = NULL,
                run_after = now(), rung_at = now()
WHERE id = %(id)s AND parked AND {_VISIBLE} RETURNING kind, bulk
"""

# Taking the lease away also stops a job that is running from committing.
_CANCEL = """
UPDATE jobs SET state = 'failed', parked = false, payload = NULL, lease = NULL, error = %(error)s, finished_at = now()
WHERE payload IS NOT NULL AND
"""

# A job that has been tried is left alone, in case its payload is what made it fail.
_TAKE_OVER = """
UPDATE jobs SET state = 'succeeded', result = '{}', error = NULL, payload = NULL, finished_at = now() FROM (
    SELECT id, payload FROM jobs
    WHERE state = 'queued' AND (queue, kind, corpus || '') = (%(queue)s, %(kind)s, %(corpus)s) AND attempts = 0
        AND payload @> %(alike)s
    LIMIT %(limit)s FOR UPDATE SKIP LOCKED
) waiting WHERE jobs.id = waiting.id RETURNING waiting.payload
"""


@dataclass(frozen=True)
class Work:
    """What a job is to do. A request's checks produce one, in the transaction that then enqueues it."""

    kind: Kind
    payload: Mapping[str, Any]
    session_id: int | None = None
    awaited: bool = True
    bulk: bool = False
    coalescing_key: str | None = None
    delay: float = 0


def enqueue(db: Db, corpus: str, work: Work, *, grant: Grant | None = None, idempotency_key: str | None = None) -> str:
    """Add a job to the caller's transaction. Without a grant, it is the service's own."""
    new_id = uuid.uuid4().hex
    job_id: str = db.value(
        _ENQUEUE,
        id=new_id,
        kind=work.kind.value,
        queue=work.kind.queue.value,
        bulk=work.bulk,
        awaited=work.awaited,
        corpus=corpus,
        principal=grant and grant.principal,
        granted=grant and Jsonb(grant.to_json()),
        idempotency_key=idempotency_key,
        coalescing_key=work.coalescing_key and f"{work.kind.value} {work.coalescing_key}",
        session_id=work.session_id,
        operation_id=operation_id.get(),
        payload=Jsonb(work.payload),
        delay=work.delay,
    )
    if job_id == new_id and not work.delay:
        db.ring_after_commit(work.kind.ring(job_id, bulk=work.bulk))
    return job_id


def take_over_jobs(db: Db, corpus: str, kind: Kind, alike: Json, *, limit: int) -> list[Json]:
    """Return the payloads of waiting jobs that contain `alike`. Those jobs end with the caller's transaction."""
    which = {"corpus": corpus, "queue": kind.queue.value, "kind": kind.value, "alike": Jsonb(alike)}
    return db.column(_TAKE_OVER, limit=limit, **which)


def claim_idempotency_key(db: Db, grant: Grant, key: str) -> str | None:
    """Return the job that already has this key. Until the transaction ends, nobody else can take it."""
    db.lock(f"idempotency {grant.corpus} {grant.principal} {key}")
    job_id: str | None = db.value(_FIND_BY_KEY, key=key, **grant.params)
    return job_id


def find_job(db: Db, grant: Grant, job_id: str) -> Row:
    if job := db.row(_FIND, id=job_id, **_viewer(grant)):
        return job
    raise NotFound("No such job.")


def list_jobs(db: Db, grant: Grant, *, state: str | None = None, limit: int) -> list[Row]:
    return db.rows(_LIST, state=state, limit=limit, **_viewer(grant))


def is_running(db: Db, corpus: str, kind: Kind) -> bool:
    return bool(db.value(_IS_RUNNING, corpus=corpus, queue=kind.queue.value, kind=kind.value))


def retry_job(db: Db, grant: Grant, job_id: str) -> None:
    job = db.row(_UNPARK, id=job_id, **_viewer(grant))
    if job is None:
        raise RevisionConflict(f"Only a parked job can be retried; this one is {find_job(db, grant, job_id)['state']}.")
    db.ring_after_commit(Kind(job["kind"]).ring(job_id, bulk=job["bulk"]))


def cancel_jobs_of_session(db: Db, session_id: int, why: Refusal) -> None:
    """End the jobs that still hold some of a session's content."""
    db.execute(f"{_CANCEL} session_id = %(session_id)s", session_id=session_id, error=_error(why))


def cancel_jobs_of(db: Db, grant: Grant, kinds: Iterable[Kind], why: Refusal) -> None:
    """End a principal's jobs of these kinds that are waiting, running or parked."""
    condition = "corpus = %(corpus)s AND principal = %(principal)s AND kind = ANY(%(kinds)s::text[])"
    db.execute(f"{_CANCEL} {condition}", kinds=[kind.value for kind in kinds], error=_error(why), **grant.params)


def _error(why: Refusal) -> Jsonb:
    return Jsonb({"class": why.error_class, "detail": str(why)})


def _viewer(grant: Grant) -> dict[str, Any]:
    return {**grant.params, "admin": Role.ADMIN in grant.roles}
