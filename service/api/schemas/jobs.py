"""Jobs."""

from marshmallow import Schema, fields

from service.api.schemas.common import Request, Whole, many, maybe_time, one_of, shape
from service.foundation.validation import Identifier

STATES = ("queued", "running", "succeeded", "failed")


class IdempotencyHeader(Schema):
    idempotency_key = Identifier("The same key gets the first answer, and does nothing.", data_key="Idempotency-Key")


class JobHeaders(IdempotencyHeader):
    prefer = fields.String(data_key="Prefer", metadata={"description": "`wait=N` waits up to N seconds, at most 30."})


class JobListQuery(Request):
    state = one_of(*STATES)
    limit = Whole(1, 500, strict=False, load_default=50)


JobSchema = shape(
    "Job",
    job_id=fields.String(),
    kind=fields.String(),
    state=one_of(*STATES),
    parked=fields.Boolean(),
    attempts=fields.Integer(),
    result=fields.Dict(allow_none=True),
    error=fields.Dict(allow_none=True),
    created_at=fields.DateTime(),
    finished_at=maybe_time(),
)
JobList = shape("JobList", jobs=many(JobSchema))
