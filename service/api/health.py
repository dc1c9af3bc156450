"""Whether the service is up, how its work is going, and who is asking."""

from marshmallow import fields

from service.api.context import grant, runtime
from service.api.end_users import named_user
from service.api.routing import Blueprint
from service.api.schemas.common import RefusalSchema, many, one_of, shape, strings, visibility
from service.foundation.content import Json
from service.grants.merged_projects import merged_projects
from service.oversight.end_user_status import end_user_status
from service.oversight.status import corpus_status
from service.sessions.sharing import sharing_choices

routes = Blueprint("health", __name__, description="The service itself.")

StatusSchema = shape(
    "Status",
    state=one_of("ok", "degraded"),
    pending=fields.Integer(),
    oldest_pending_seconds=fields.Float(),
    failed=fields.Integer(),
    to_rebuild=fields.Integer(metadata={"description": "Sessions and scopes that older rules indexed."}),
    embedding_backlog=fields.Integer(),
    queues=fields.Dict(keys=fields.String(), values=fields.Integer()),
    problems=many(shape("Problem", code=fields.String(), detail=fields.String(), remedy=fields.String())),
)
Caller = shape(
    "Caller",
    principal=fields.String(),
    user_id=fields.String(allow_none=True, metadata={"description": "The end user that the request acts as."}),
    corpus=fields.String(),
    projects=strings(),
    roles=strings(),
    sharing=fields.Dict(keys=fields.String(), values=visibility()),
    merged_projects=fields.Dict(keys=fields.String(), values=fields.String()),
    catalog_id=fields.String(metadata={"description": "Changes if the server's database is replaced."}),
)


@routes.route("/healthz")
@routes.response(200, shape("Health", state=one_of("ready")))
@routes.alt_response(503, schema=RefusalSchema)
def healthz() -> Json:
    """Ready when Postgres answers. It needs no token."""
    runtime().catalog.check()
    return {"state": "ready"}


@routes.endpoint_for("GET", "/v2/status", role=None, answer=StatusSchema)
def status() -> Json:
    """What the corpus is waiting for, and what is wrong."""
    if grant().is_end_user:
        with runtime().catalog.reading() as db:
            return end_user_status(db, grant())
    return corpus_status(runtime(), grant())


@routes.endpoint_for("GET", "/v2/whoami", role=None, answer=Caller)
def whoami() -> Json:
    """The token's grant."""
    with runtime().catalog.reading() as db:
        sharing = sharing_choices(db, grant())
        heirs = merged_projects(db, grant().corpus, grant().principal)
    merged = {old_id: new_id for old_id, new_id in heirs.items() if grant().allows(new_id)}
    return {
        **grant().to_json(),
        "user_id": named_user(),
        "sharing": sharing,
        "merged_projects": merged,
        "catalog_id": runtime().catalog.identity["id"],
    }
