"""`/metrics`, and the hooks that time and log every request."""

import logging
import time

from flask import Response, g, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from service.api.context import runtime
from service.api.routing import Blueprint, authenticate
from service.api.schemas.common import RefusalSchema
from service.grants import Role
from service.observability.catalog_metrics import CatalogMetrics
from service.observability.request_metrics import NO_CORPUS, RequestMetrics, record_request

log = logging.getLogger("service.api.requests")

# Asked every few seconds by machines, so logged only when they fail.
POLLED = {"/healthz", "/metrics"}

routes = Blueprint("metrics", __name__, description="Prometheus metrics.")


@routes.route("/metrics")
@routes.doc(operationId="metrics", security=[{"bearer": []}], **{"x-role": Role.ADMIN.value})
@routes.response(200, {"type": "string"}, content_type="text/plain", description="Prometheus's text format.")
@routes.alt_response("default", schema=RefusalSchema, description="A refusal.")
def metrics() -> Response:
    """The corpus's metrics."""
    g.grant = caller = authenticate()
    caller.require(Role.ADMIN)
    registry = CollectorRegistry()
    registry.register(RequestMetrics(caller.corpus))
    registry.register(CatalogMetrics(runtime(), caller))
    return Response(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@routes.before_app_request
def start_clock() -> None:
    g.started = time.perf_counter()


@routes.after_app_request
def observe(response: Response) -> Response:
    seconds = time.perf_counter() - g.get("started", time.perf_counter())
    # The route's pattern, since a path or a method is the caller's text: it may be content, and has no end of values.
    method, route = (request.method, request.url_rule.rule) if request.url_rule else ("", "unknown")
    caller, refusal, status = g.get("grant"), g.get("refusal"), response.status_code
    record_request(caller.corpus if caller else NO_CORPUS, method, route, status, seconds, refusal)
    if refusal or route not in POLLED:
        facts = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        facts |= {"corpus": caller.corpus, "principal": caller.principal} if caller else {}
        log.info("request", extra=facts | ({"refusal": refusal} if refusal else {}))
    return response
