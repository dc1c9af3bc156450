"""The jobs' own routes."""

from typing import Any

from service.api.context import grant, runtime
from service.api.job_routing import await_job, preferred_wait
from service.api.routing import Blueprint
from service.api.schemas.jobs import JobList, JobListQuery, JobSchema
from service.foundation.content import Json
from service.grants import Role
from service.jobs import ledger

routes = Blueprint("jobs", __name__, description="Accepted work, and how it ended.")


@routes.endpoint_for("GET", "/v2/jobs/<job_id>", role=None, answer=JobSchema)
def get_job(job_id: str) -> Json:
    """Get a job. `Prefer: wait=N` holds the answer until it has ended."""
    return await_job(job_id, preferred_wait() or 0)


@routes.endpoint_for("GET", "/v2/jobs", role=None, query=JobListQuery, answer=JobList)
def list_jobs(**options: Any) -> Json:
    """List your jobs, or the corpus's if you are an admin: parked ones first, then the newest."""
    with runtime().catalog.reading() as db:
        return {"jobs": [{**job, "result": None} for job in ledger.list_jobs(db, grant(), **options)]}


@routes.endpoint_for("POST", "/v2/jobs/<job_id>/retry", role=Role.ADMIN, answer=JobSchema)
def retry_job(job_id: str) -> Json:
    """Queue a parked job again."""
    with runtime().catalog.writing() as db:
        ledger.retry_job(db, grant(), job_id)
    return await_job(job_id, preferred_wait() or 0)
