"""Running maintenance, reading what it did, and undoing it."""

from typing import Any

from service.api.context import grant, runtime
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.api.schemas.maintenance import (
    Application,
    ChangesQuery,
    MaintenanceRequest,
    RunList,
    RunListQuery,
    RunWithChanges,
)
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Role
from service.jobs.ledger import Work
from service.maintenance import reading
from service.maintenance.runs import accept_application, accept_run
from service.maintenance.undoing import accept_undo

routes = Blueprint("maintenance", __name__, url_prefix="/v2", description="Keeping a scope's memories tidy.")


@job_endpoint(routes, "POST", "/maintenance", role=Role.ADMIN, body=MaintenanceRequest)
def maintain(db: Db, **fields: Any) -> Work:
    """Consolidate a scope's memories and, if asked, abstract, retire and collect them."""
    return accept_run(db, grant(), runtime().settings, **fields)


@routes.endpoint_for("GET", "/maintenance", role=Role.READ, query=RunListQuery, answer=RunList)
def list_maintenance_runs(**options: Any) -> Json:
    """List the runs on the scopes that you can see, newest first."""
    return reading.list_runs(runtime(), grant(), **options)


@routes.endpoint_for(
    "GET", "/maintenance/<run_id>", role=Role.READ, or_admin=True, query=ChangesQuery, answer=RunWithChanges
)
def get_maintenance_run(run_id: str, **options: Any) -> Json:
    """Get a run, with a page of its changes."""
    with runtime().catalog.reading() as db:
        return reading.get_run(runtime(), db, grant(), run_id, **options)


@job_endpoint(routes, "POST", "/maintenance/<run_id>/apply", role=Role.ADMIN, body=Application)
def apply_maintenance(db: Db, run_id: str, **fields: Any) -> Work:
    """Make those of a preview's changes that still hold, and no others."""
    return accept_application(db, grant(), run_id, **fields)


@job_endpoint(routes, "POST", "/maintenance/<run_id>/undo", role=Role.ADMIN)
def undo_maintenance(db: Db, run_id: str) -> Work:
    """Restore what a run changed, apart from hard deletes and what has changed since."""
    return accept_undo(db, grant(), run_id)
