"""Jobs that do nothing but show that a queue's work gets done."""

from datetime import datetime

from service.catalog import Db
from service.foundation.content import Json
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind, Queue
from service.jobs.runner import LEASE_SECONDS, Run

NO_CORPUS = ""

# A probe may have to wait behind a long job. A worker that renews that job's lease shows as much as a probe would.
_SERVED = f"""
SELECT queue FROM jobs WHERE state = 'succeeded' AND finished_at > %(since)s
UNION SELECT queue FROM jobs
WHERE state = 'running' AND lease_until > %(since)s + interval '{LEASE_SECONDS} seconds' AND corpus <> '{NO_CORPUS}'
"""


def probe_of(queue: Queue) -> Kind:
    return Kind(f"{queue}.probe")


def send_probes(db: Db) -> None:
    for queue in Queue:
        enqueue(db, NO_CORPUS, Work(probe_of(queue), {}, awaited=False))


def answer_probe(run: Run) -> Json:
    return {}


def queues_served(db: Db, since: datetime) -> set[Queue]:
    return set(map(Queue, db.column(_SERVED, since=since)))
