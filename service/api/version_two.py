"""Ingestion, search and the session tools."""

from typing import Any

from service.api.context import grant, runtime
from service.api.refusals import VERSION_TWO
from service.api.routing import Blueprint
from service.api.schemas import session_answers as answers
from service.api.schemas import session_requests as requests
from service.api.schemas.common import SCHEMA_VERSION, RefusalSchema
from service.foundation.content import Json
from service.foundation.errors import ForbiddenScope, InvalidRequest
from service.foundation.operation import operation_id
from service.grants import Role
from service.sessions import citations, ingestion, listing
from service.sessions.searching import search_sessions

routes = Blueprint(VERSION_TWO, __name__, url_prefix="/v2/sessions", description="Sessions in, cited passages out.")


@routes.endpoint_for("POST", "/ingest", role=Role.WRITE, body=requests.IngestRequest, answer=answers.IngestAnswer)
def ingest(visibility: str, keep_visibility: bool, **envelope: Any) -> Json:
    """Commit a batch of a session's events."""
    batch = ingestion.Batch.prepare(_opened(envelope), redact=runtime().settings.redact)
    with runtime().catalog.writing() as db:
        return _answer(ingestion.ingest(db, grant(), batch, visibility=visibility, keep_visibility=keep_visibility))


@routes.endpoint_for("POST", "/search", role=Role.READ, body=requests.SearchRequest, answer=answers.SearchAnswer)
def search(**envelope: Any) -> Json:
    """Find the passages that answer a query."""
    return _answer(search_sessions(runtime(), grant(), **_opened(envelope)))


def _tool(name: str, request: Any, answer: Any, serve: Any, summary: str) -> None:
    def view(**envelope: Any) -> Json:
        return _answer({"tool": name, **serve(runtime(), grant(), **_opened(envelope))})

    view.__name__, view.__doc__ = name, summary
    routes.endpoint_for("POST", f"/tools/{name}", role=Role.READ, body=request, answer=answer)(view)


TOOLS = {
    "session_search": (requests.SearchRequest, answers.SearchAnswer, search_sessions, "Search, as a tool."),
    "session_list": (requests.SessionListRequest, answers.SessionListAnswer, listing.list_sessions, "List sessions."),
    "session_get": (requests.SessionGetRequest, answers.SessionGetAnswer, listing.get_session, "Describe a session."),
    "session_records": (requests.RecordsRequest, answers.RecordsAnswer, citations.read_records, "Expand a citation."),
}
for _name, _definition in TOOLS.items():
    _tool(_name, *_definition)


@routes.endpoint_for("POST", "/tools/<name>", role=None, body=requests.AnyFields, answer=RefusalSchema)
def unknown_tool(name: str) -> Json:
    """Any other tool is refused."""
    raise InvalidRequest(f"tool: must be one of {', '.join(TOOLS)}.")


def _opened(envelope: Json) -> Json:
    del envelope["schema_version"]
    if envelope.pop("access_domain") != grant().corpus:
        raise ForbiddenScope("The access_domain is not the token's corpus.")
    return envelope


def _answer(fields: Json) -> Json:
    return {"schema_version": SCHEMA_VERSION, "operation_id": operation_id.get(), "state": "answered", **fields}
