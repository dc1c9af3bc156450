"""Sessions and projects as wholes: who sees them, and listing, merging and erasing them."""

from service.api.context import grant, runtime
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.api.schemas.projects import MergeRequest, ProjectList
from service.api.schemas.session_answers import StandingsAnswer
from service.api.schemas.session_requests import SharingRequest, StandingsRequest
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Role
from service.jobs.ledger import Work
from service.projects import listing, merging
from service.sessions import forgetting, sharing
from service.sessions.standings import session_standings

routes = Blueprint("projects", __name__, url_prefix="/v2", description="Sharing, merging and erasing.")


@routes.endpoint_for("POST", "/sessions/standings", role=Role.WRITE, body=StandingsRequest, answer=StandingsAnswer)
def standings(session_uids: list[str]) -> Json:
    """Find out which ids of sessions are in use, before writing to any."""
    with runtime().catalog.reading() as db:
        return {"standings": session_standings(db, grant(), session_uids)}


@job_endpoint(routes, "PATCH", "/sessions/<id:session_uid>", role=Role.WRITE, body=SharingRequest)
def share_session(db: Db, session_uid: str, visibility: str) -> Work:
    """Share a session and its subagents with their project, or make them private."""
    return sharing.accept_session_sharing(db, grant(), session_uid, visibility)


@job_endpoint(routes, "DELETE", "/sessions/<id:session_uid>", role=Role.WRITE, or_admin=True)
def erase_session(db: Db, session_uid: str) -> Work:
    """Erase a session and its subagents, and all that came only from them."""
    return forgetting.accept_erasure(db, grant(), session_uid)


@job_endpoint(routes, "PATCH", "/projects/<id:project_id>", role=Role.WRITE, body=SharingRequest)
def share_project(db: Db, project_id: str, visibility: str) -> Work:
    """Share your sessions of a project, those to come included, or make them private."""
    return sharing.accept_project_sharing(db, grant(), project_id, visibility)


@job_endpoint(routes, "DELETE", "/projects/<id:project_id>", role=Role.WRITE, or_admin=True)
def erase_project(db: Db, project_id: str) -> Work:
    """Erase your sessions and memories of a project; as an admin, everybody's."""
    return forgetting.accept_project_erasure(db, grant(), project_id)


@routes.endpoint_for("GET", "/projects", role=Role.READ, answer=ProjectList)
def list_projects() -> Json:
    """List the projects in which you can see anything, the most recently used first."""
    with runtime().catalog.reading() as db:
        return listing.list_projects(db, grant())


@job_endpoint(routes, "POST", "/projects/<id:project_id>/merge", role=Role.WRITE, or_admin=True, body=MergeRequest)
def merge_project(db: Db, project_id: str, into: str) -> Work:
    """Move a project's sessions and memories into another, for which its id then stands."""
    return merging.accept_merge(db, grant(), project_id, into)
