"""`/metrics`."""

from flask import Response, g
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from service.api.context import runtime
from service.api.request_metrics import RequestMetrics
from service.api.routing import Blueprint, authenticate
from service.api.schemas.common import RefusalSchema
from service.grants import Role
from service.oversight.catalog_metrics import CatalogMetrics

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
