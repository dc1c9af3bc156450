"""What `backstory export --sessions` reads, and `backstory import` writes back."""

from typing import Any

from service.api.context import grant, runtime
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.api.schemas import transfer as schemas
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Role
from service.jobs.ledger import Work
from service.memories.restoring import accept_restoring
from service.transfer import decisions, memories, sessions, users

routes = Blueprint("transfer", __name__, url_prefix="/v2", description="Everything out, and in again.")


@routes.endpoint_for(
    "GET", "/export/sessions", role=Role.READ, query=schemas.ExportQuery, answer=schemas.ExportedSessions
)
def export_sessions(**options: Any) -> Json:
    """List every session with its editions and working memory, the first to arrive first."""
    return sessions.export_sessions(runtime(), grant(), **options)


@routes.endpoint_for(
    "GET", "/export/memories", role=Role.READ, query=schemas.ExportQuery, answer=schemas.ExportedMemories
)
def export_memories(**options: Any) -> Json:
    """List every stated memory, and each lesson that a person has judged or promoted, with its links, oldest first."""
    return memories.export_memories(runtime(), grant(), **options)


@routes.endpoint_for("GET", "/export/decisions", role=Role.READ, answer=schemas.ExportedDecisions)
def export_decisions() -> Json:
    """List deleted lessons, erased sessions, merged projects, choices to share, and promotions."""
    with runtime().catalog.reading() as db:
        return decisions.export_decisions(db, grant())


@routes.endpoint_for("GET", "/export/users", role=Role.DELEGATE, answer=schemas.ExportedUsers)
def export_users() -> Json:
    """List the hashes of the token's end users, for `Backstory-User-Hash`. It takes the `admin` role too."""
    with runtime().catalog.reading() as db:
        return users.export_users(db, grant())


@routes.endpoint_for(
    "POST",
    "/restore/decisions",
    role=Role.WRITE,
    body=schemas.RestoreDecisionsRequest,
    answer=schemas.RestoredDecisions,
)
def restore_decisions(**fields: Any) -> Json:
    """Record the exported decisions that are missing. Promotions come after their memories."""
    with runtime().catalog.writing() as db:
        return decisions.restore_decisions(db, grant(), **fields)


@routes.endpoint_for(
    "POST", "/restore/session", role=Role.WRITE, body=schemas.RestoreSessionRequest, answer=schemas.RestoredSession
)
def restore_session(**fields: Any) -> Json:
    """Give an exported session its projects, audience and working memory. Its records then go to `ingest`."""
    with runtime().catalog.writing() as db:
        return sessions.restore_session(db, grant(), **fields)


@job_endpoint(routes, "POST", "/restore/memories", role=Role.WRITE, body=schemas.RestoreMemoriesRequest)
def restore_memories(db: Db, memories: list[Json]) -> Work:
    """Store the exported memories that are missing."""
    return accept_restoring(db, grant(), memories)
