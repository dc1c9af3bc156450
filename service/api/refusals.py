"""The one format in which every request is turned down."""

import logging

from flask import Flask, Response, g, jsonify, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from service.api.schemas.common import SCHEMA_VERSION
from service.foundation.content import storable
from service.foundation.errors import BodyTooLarge, MalformedBody, NotFound, Refusal, Unauthenticated
from service.foundation.operation import describe_without_content, operation_id

log = logging.getLogger(__name__)

# Their clients read the outcome from the body, and expect 200 for nearly everything.
VERSION_TWO = "version_two"


def register_refusals(app: Flask) -> None:
    app.register_error_handler(Refusal, _refuse)
    app.register_error_handler(HTTPException, _refuse_http)
    app.register_error_handler(Exception, _apologise)


def _refuse(refusal: Refusal) -> Response:
    error_class, status = refusal.error_class, refusal.status
    if request.blueprint == VERSION_TWO and not isinstance(refusal, Unauthenticated):
        error_class = "evidence_unavailable" if isinstance(refusal, NotFound) else error_class
        status = 400 if isinstance(refusal, MalformedBody | BodyTooLarge) else 200
    response = _rejection(status, error_class, str(refusal), retryable=refusal.retryable)
    if isinstance(refusal, Unauthenticated):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _refuse_http(error: HTTPException) -> Response:
    allowed = set(error.valid_methods or ()) - {"OPTIONS"} if isinstance(error, MethodNotAllowed) else None
    # Any path under /v2/sessions/ could be a session to share or erase, which doesn't make it a route.
    if error.code == 404 or allowed == {"DELETE", "PATCH"}:
        return _rejection(404, NotFound.error_class, "No such route; /docs lists them.")
    response = _rejection(error.code or 400, "invalid_request", error.description or error.name)
    response.allow.update(allowed or ())
    return response


def _apologise(error: Exception) -> Response:
    log.error("request raised %s", describe_without_content(error))
    return _rejection(500, "internal", "Backstory has a fault; its log names this operation_id.", retryable=True)


def _rejection(status: int, error_class: str, detail: str, *, retryable: bool = False) -> Response:
    g.refusal = error_class
    again = "same_batch" if request.endpoint == f"{VERSION_TWO}.ingest" else "same_request"
    response = jsonify(
        schema_version=SCHEMA_VERSION,
        state="rejected",
        error={"class": error_class, "retry": again if retryable else "never", "detail": storable(detail)},
        **({"operation_id": operation_id.get()} if "body" in g or status == 500 else {}),
    )
    response.status_code = status
    return response
