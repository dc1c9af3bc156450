"""Request latency and refusals, added up across gunicorn's processes."""

import os
from collections.abc import Iterator
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, multiprocess, values

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
LATENCY_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
NO_CORPUS = ""  # the request had no valid token

_registry = CollectorRegistry()
_latency = Histogram(
    "backstory_request_duration_seconds",
    "Time to answer a request.",
    ["corpus", "method", "route", "status"],
    buckets=LATENCY_BUCKETS,
    registry=_registry,
)
_refusals = Counter("backstory_refusals", "Requests refused, by class.", ["corpus", "class"], registry=_registry)


def share_between_processes(folder: Path) -> None:
    """Keep the counts in `folder`, so that any process that does the same can report them all."""
    os.environ[FOLDER_VARIABLE] = str(folder)
    # The library picks its storage when it is imported, which `up` does before there is a folder.
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]


def record_request(corpus: str, method: str, route: str, status: int, seconds: float, refusal: str | None) -> None:
    _latency.labels(corpus, method, route, status).observe(seconds)
    if refusal:
        _refusals.labels(corpus, refusal).inc()


class RequestMetrics:
    """One corpus's requests, and those that belong to none."""

    def __init__(self, corpus: str) -> None:
        self._shown = (corpus, NO_CORPUS)

    def collect(self) -> Iterator[Metric]:
        shared = FOLDER_VARIABLE in os.environ
        source = multiprocess.MultiProcessCollector(None) if shared else _registry  # type: ignore[no-untyped-call]
        for metric in source.collect():
            metric.samples = [sample for sample in metric.samples if sample.labels.get("corpus") in self._shown]
            yield metric
