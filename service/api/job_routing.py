"""How a view becomes a route that answers with a job."""

import re
import threading
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Response, jsonify, request
from marshmallow import Schema, ValidationError

from service.api.context import grant, runtime
from service.api.routing import Blueprint, View
from service.api.schemas.common import NoFields
from service.api.schemas.jobs import JobHeaders, JobSchema
from service.catalog import Db, Row
from service.erasure.sessions import present_receipt
from service.foundation.content import Json
from service.foundation.errors import InvalidRequest, NotFound
from service.foundation.slots import standing_aside
from service.foundation.validation import Identifier
from service.grants import Grant, Role
from service.grants.end_users import hashed
from service.index.admin import present_pass
from service.jobs import ledger
from service.jobs.queues import Kind
from service.maintenance.reading import get_run
from service.memories.reading import present_update
from service.promotions.reading import get_promotion

LONGEST_WAIT_SECONDS = 30
# Past this many in a process, a request gets its 202 at once, so that waiting leaves connections for the rest.
MOST_WAITING = 500
_waiting: set[int] = set()  # the threads that are

# A job's stored result names what it made. What the caller sees of that is read afresh, through the caller's grant.
PRESENTERS: dict[Kind, Callable[[Db, Grant, Json], Json]] = {
    Kind.UPDATE_MEMORY: present_update,
    Kind.PROPOSE_PROMOTION: lambda db, viewer, result: get_promotion(db, viewer, result["promotion_id"]),
    Kind.DECIDE_PROMOTION: lambda db, viewer, result: get_promotion(db, viewer, result["promotion_id"]),
    Kind.ERASE_SESSION: present_receipt,
    Kind.ERASE_PROJECT: present_receipt,
    Kind.EMBEDDING_PASS: present_pass,
    Kind.MAINTAIN: lambda db, viewer, result: get_run(runtime(), db, viewer, result["run_id"]),
    Kind.UNDO_MAINTENANCE: lambda db, viewer, result: get_run(runtime(), db, viewer, result["run_id"]),
}


def job_endpoint(
    blueprint: Blueprint,
    method: str,
    path: str,
    *,
    role: Role | None,
    or_admin: bool = False,
    body: type[Schema] = NoFields,
) -> Callable[[View], View]:
    """The view checks the request inside the transaction that it is given, and returns the Work to enqueue."""

    def register(accept: View) -> View:
        @wraps(accept)
        def submit(**fields: Any) -> Response:
            key = idempotency_key()
            # A job outlives an end user's erasure, and an application's key may well hold the user's id.
            if key and (grant().is_end_user or Role.DELEGATE in grant().roles):
                key = hashed(key)
            with runtime().catalog.writing() as db:
                job_id = key and ledger.claim_idempotency_key(db, grant(), key)
                job_id = job_id or ledger.enqueue(
                    db, grant().corpus, accept(db, **fields), grant=grant(), idempotency_key=key
                )
            seconds = preferred_wait()
            job = await_job(job_id, seconds or 0)
            response = jsonify(job)
            response.status_code = 200 if seconds is not None and job["finished_at"] else 202
            response.location = f"/v2/jobs/{job_id}"
            return response

        blueprint.endpoint_for(
            method,
            path,
            role=role,
            or_admin=or_admin,
            body=body,
            answer=JobSchema,
            statuses=(200, 202),
            headers=JobHeaders,
        )(submit)
        return accept

    return register


def idempotency_key() -> str | None:
    try:
        return Identifier(allow_none=True).deserialize(request.headers.get("Idempotency-Key"))
    except ValidationError as error:
        raise InvalidRequest(f"Idempotency-Key: {error.messages[0]}") from None


def preferred_wait() -> float | None:
    asked = re.search(r'\bwait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', request.headers.get("Prefer", ""), re.IGNORECASE)
    return min(float(asked[1]), LONGEST_WAIT_SECONDS) if asked else None


def await_job(job_id: str, seconds: float) -> Json:
    may_wait = len(_waiting) < MOST_WAITING
    _waiting.add(threading.get_ident())
    started = time.monotonic()
    try:
        while True:
            waited = time.monotonic() - started
            with runtime().catalog.reading() as db:
                job = ledger.find_job(db, grant(), job_id)
                if job["finished_at"] or not may_wait or waited >= seconds:
                    return {**job, "result": _result(db, job)}
            # Polling holds no connection between looks, and the more that wait, the less often each looks.
            with standing_aside():
                time.sleep(min(0.004 + waited / 10, 0.25) + 0.003 * (len(_waiting) - 1))
    finally:
        _waiting.discard(threading.get_ident())


def _result(db: Db, job: Row) -> Json | None:
    if job["state"] != "succeeded":
        return None
    present = PRESENTERS.get(Kind(job["kind"]))
    try:
        return present(db, grant(), job["result"]) if present else dict(job["result"])
    except NotFound:
        return None
