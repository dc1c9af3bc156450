"""Memory for applications: messages in, context out, and erasing an end user."""

from typing import Any

from service.api.context import grant, runtime
from service.api.job_routing import idempotency_key, job_endpoint
from service.api.routing import Blueprint
from service.api.schemas import applications as schemas
from service.api.schemas.jobs import IdempotencyHeader
from service.briefing.context import make_context
from service.catalog import Db
from service.erasure.users import accept_user_erasure
from service.foundation.content import Json
from service.grants import Role
from service.jobs.ledger import Work
from service.sessions import messages as appending

routes = Blueprint("applications", __name__, url_prefix="/v2", description="Memory for an application's end users.")


@routes.endpoint_for(
    "POST", "/messages", role=Role.WRITE, body=schemas.AddRequest, answer=schemas.Added, headers=IdempotencyHeader
)
def add_messages(messages: list[Json], **fields: Any) -> Json:
    """Append messages to a session, or start one with them."""
    key, redact = idempotency_key(), runtime().settings.redact
    with runtime().catalog.writing() as db:
        return appending.add_messages(db, grant(), messages, idempotency_key=key, redact=redact, **fields)


@routes.endpoint_for("POST", "/context", role=Role.READ, body=schemas.ContextRequest, answer=schemas.PromptContext)
def context(**fields: Any) -> Json:
    """The caller's memories and the passages that bear on a query, as one block for a prompt."""
    return make_context(runtime(), grant(), **fields)


@job_endpoint(routes, "DELETE", "/users/<id:user_id>", role=Role.DELEGATE)
def erase_user(db: Db, user_id: str) -> Work:
    """Erase all that one of the token's end users has."""
    return accept_user_erasure(db, grant(), user_id)
