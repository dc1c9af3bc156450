"""Index generations and embedding passes, for admins."""

from collections.abc import Callable
from functools import partial

from marshmallow import fields

from service.api.context import grant, runtime
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.api.schemas.common import Flag, Request, many, maybe_string, nested, shape, strings
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Role
from service.index import admin
from service.index.generations import Generation, ensure_generation, generation_named, list_generations
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.rebuilding.schedule import accept_rebuild

routes = Blueprint("index", __name__, url_prefix="/v2/index", description="Generations of vectors.")

GenerationSchema = shape(
    "Generation",
    name=fields.String(),
    model=fields.String(),
    dimension=fields.Integer(allow_none=True),
    projects=strings(),
    **{name: maybe_string() for name in ("url", "token_variable", "error")},
    active=fields.Boolean(),
    paused=fields.Boolean(),
    coverage=nested(
        shape(
            "IndexCoverage",
            **{name: fields.Integer() for name in ("passages", "embedded", "pending", "refused", "waived")},
        )
    ),
    failures=many(
        shape(
            "Failure",
            chunk_id=fields.String(),
            attempts=fields.Integer(),
            waived=fields.Boolean(),
            error=maybe_string(),
        )
    ),
)
GenerationList = shape("GenerationList", generations=many(GenerationSchema))


class Activation(Request):
    waive = Flag(load_default=False, metadata={"description": "Go ahead without the texts that the provider refuses."})


@job_endpoint(routes, "POST", "/passes", role=Role.ADMIN)
def run_pass(db: Db) -> Work:
    """Make an embedding pass now."""
    return Work(Kind.EMBEDDING_PASS, {}, awaited=False)


@job_endpoint(routes, "POST", "/rebuild", role=Role.ADMIN)
def rebuild(db: Db) -> Work:
    """Start remaking all that is derived from the corpus's records. Status shows how much is left."""
    return accept_rebuild(grant())


@routes.endpoint_for("GET", "/generations", role=Role.ADMIN, answer=GenerationList)
def generations() -> Json:
    """List the corpus's generations, with their coverage."""
    with runtime().catalog.writing() as db:
        ensure_generation(db, runtime().settings, grant().corpus)
        return _listed(db)


@routes.endpoint_for("POST", "/generations/<id:name>/activate", role=Role.ADMIN, body=Activation, answer=GenerationList)
def activate(name: str, waive: bool) -> Json:
    """Switch search to a generation whose coverage is complete."""
    admin.activate(runtime(), grant().corpus, name, waive=waive)
    with runtime().catalog.reading() as db:
        return _listed(db)


@routes.endpoint_for("POST", "/generations/<id:name>/pause", role=Role.ADMIN, answer=GenerationList)
def pause(name: str) -> Json:
    """Stop embedding for a generation. Its queue goes on growing."""
    return _change(name, partial(admin.set_paused, paused=True))


@routes.endpoint_for("POST", "/generations/<id:name>/resume", role=Role.ADMIN, answer=GenerationList)
def resume(name: str) -> Json:
    """Go on embedding for a generation, and retry the texts that were refused."""
    return _change(name, partial(admin.set_paused, paused=False))


@routes.endpoint_for("DELETE", "/generations/<id:name>", role=Role.ADMIN, answer=GenerationList)
def drop(name: str) -> Json:
    """Drop a generation that is not active."""
    return _change(name, admin.drop)


def _change(name: str, change: Callable[[Db, Generation], None]) -> Json:
    with runtime().catalog.writing() as db:
        change(db, generation_named(db, grant().corpus, name))
        return _listed(db)


def _listed(db: Db) -> Json:
    return {"generations": [admin.describe(db, grant(), each) for each in list_generations(db, grant().corpus)]}
