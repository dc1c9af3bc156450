"""Times, counts and logs every request."""

import logging
import time

from flask import Response, g, request

from service.api.request_metrics import NO_CORPUS, record_request

log = logging.getLogger("service.api.requests")

# Asked every few seconds by machines, so logged only when they fail.
POLLED = {"/healthz", "/metrics"}


def start_clock() -> None:
    g.started = time.perf_counter()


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
