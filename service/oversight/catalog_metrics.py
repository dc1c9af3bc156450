"""One corpus's queues, jobs, index and ingestion, read from the catalog: true wherever the workers run."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from service.catalog import Db
from service.foundation.errors import DependencyUnavailable
from service.grants import Grant
from service.index.admin import describe
from service.index.backlog import backlog_size
from service.index.generations import list_generations
from service.jobs.depths import queue_depths
from service.jobs.heartbeats import heartbeat_ages
from service.jobs.queues import Queue
from service.oversight.status import corpus_status
from service.runtime import Runtime

# Finished jobs are pruned, so they are counted over a window that pruning never reaches.
RECENT_MINUTES = 5

_RECENT_JOBS = f"""
SELECT kind, CASE WHEN state = 'succeeded' THEN state WHEN parked THEN 'parked' ELSE 'refused' END AS outcome,
       count(*) AS jobs
FROM jobs WHERE finished_at > now() - interval '{RECENT_MINUTES} minutes' AND corpus || '' = %(corpus)s GROUP BY 1, 2
"""

_RETRYING_JOBS = """
SELECT kind, count(*) AS jobs FROM jobs
WHERE state IN ('queued', 'running') AND error IS NOT NULL AND corpus || '' = %(corpus)s GROUP BY 1
"""

_INGESTED = """
SELECT count(DISTINCT session.id) AS sessions, coalesce(sum(source.events), 0) AS events,
       coalesce(sum(source.quarantined), 0) AS quarantined, coalesce(sum(source.redactions), 0) AS redactions
FROM sessions session LEFT JOIN sources source ON source.session_id = session.id
WHERE session.corpus = %(corpus)s AND session.erased_at IS NULL
"""


class CatalogMetrics:
    def __init__(self, runtime: Runtime, grant: Grant) -> None:
        self._runtime = runtime
        self._grant = grant
        self._corpus = grant.corpus

    def collect(self) -> list[Metric]:
        """During an outage there is still an answer, which says so."""
        try:
            metrics = list(self._health())
            with self._runtime.catalog.reading() as db:
                metrics += [*self._queues(db), *self._jobs(db), *self._index(db), *self._ingestion(db)]
        except DependencyUnavailable:
            metrics = []
        return [self._gauge("catalog_up", "Whether Postgres answers.", bool(metrics)), *metrics]

    def _health(self) -> Iterator[Metric]:
        status = corpus_status(self._runtime, self._grant)
        yield self._gauge("degraded", "Whether `backstory status` names a problem.", status["state"] != "ok")
        problems = [(code, 1) for code in sorted({problem["code"] for problem in status["problems"]})]
        yield self._gauges("problem", "The problems that `backstory status` names.", ["code"], problems)
        yield self._gauge("jobs_parked", "Jobs that kept failing, and wait for an admin.", status["failed"])

    def _queues(self, db: Db) -> Iterator[Metric]:
        found = {row["queue"]: row for row in queue_depths(db, self._corpus)}
        for name, column, description in (
            ("queue_depth", "depth", "Jobs that are queued or running."),
            ("queue_oldest_age_seconds", "oldest_pending_seconds", "Age of the oldest job that users wait for."),
        ):
            rows = [(queue.value, found.get(queue, {}).get(column) or 0) for queue in Queue]
            yield self._gauges(name, description, ["queue"], rows)
        ages = heartbeat_ages(db).items()
        yield self._gauges("heartbeat_age_seconds", "Silence of beat, the broker and each queue.", ["part"], ages)

    def _jobs(self, db: Db) -> Iterator[Metric]:
        recent = [row.values() for row in db.rows(_RECENT_JOBS, corpus=self._corpus)]
        description = f"Jobs that ended in the last {RECENT_MINUTES} minutes."
        yield self._gauges("jobs_ended_recently", description, ["kind", "outcome"], recent)
        retrying = [row.values() for row in db.rows(_RETRYING_JOBS, corpus=self._corpus)]
        yield self._gauges("jobs_retrying", "Unfinished jobs that have failed or had to wait.", ["kind"], retrying)

    def _index(self, db: Db) -> Iterator[Metric]:
        backlogs, ages, ratios = [], [], []
        for generation in list_generations(db, self._corpus):
            labels = (generation.name, str(generation.active).lower())
            counts = describe(db, self._grant, generation)["coverage"]
            waiting = backlog_size(db, [generation.id])
            backlogs.append((*labels, waiting["pending"]))
            ages.append((*labels, waiting["age_seconds"]))
            ratios.append((*labels, counts["embedded"] / counts["passages"] if counts["passages"] else 1))
        names = ["generation", "active"]
        yield self._gauges("embedding_backlog", "Passages that wait for a vector.", names, backlogs)
        yield self._gauges("embedding_oldest_age_seconds", "How long the oldest of them has waited.", names, ages)
        yield self._gauges("embedding_coverage_ratio", "Share of the passages that have a vector.", names, ratios)

    def _ingestion(self, db: Db) -> Iterator[Metric]:
        totals = db.one(_INGESTED, corpus=self._corpus)
        yield self._gauge("sessions", "Sessions stored.", totals["sessions"])
        yield self._gauge("events", "Events stored.", totals["events"])
        yield self._gauge("events_quarantined", "Stored events that could not be read.", totals["quarantined"])
        yield self._gauge("secrets_redacted", "Secrets taken out of the stored events.", totals["redactions"])

    def _gauge(self, name: str, description: str, value: float) -> Metric:
        return self._gauges(name, description, [], [[value]])

    def _gauges(self, name: str, description: str, labels: Sequence[str], rows: Iterable[Iterable[Any]]) -> Metric:
        """Each row is the labels' values, then the number."""
        family = GaugeMetricFamily(f"backstory_{name}", description, labels=["corpus", *labels])
        for *values, number in rows:
            family.add_metric([self._corpus, *values], float(number))
        return family
