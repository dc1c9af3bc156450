"""Which of beat, Redis and the workers has gone silent."""

from collections.abc import Iterator, Sequence

from service.catalog import Row
from service.jobs.heartbeats import BEAT, BROKER, BROKER_OUTAGE, SILENT_SECONDS
from service.jobs.queues import Queue
from service.oversight.problem import Problem
from service.runtime import Runtime

_CHECK_BROKER = "Start Redis, or check BACKSTORY_BROKER. The work resumes by itself."


def silences(runtime: Runtime, alive: set[str], queues: Sequence[Row]) -> Iterator[Problem]:
    """An idle worker shows life by running the sweeps that beat sends it through Redis. So it can be blamed for its
    silence only if those two are well, or if its queue has stopped moving."""
    if BEAT in alive:
        suspects: list[str] = list(Queue)
    else:
        yield Problem("beat_silent", "Beat is silent, so nothing is retried or scheduled.", "Start `backstory beat`.")
        suspects = [queue["queue"] for queue in queues if (queue["overdue_seconds"] or 0) > SILENT_SECONDS]
    idle = [queue for queue in suspects if queue not in alive]
    if (idle or BROKER not in alive) and (fault := runtime.doorbell.fault()):
        yield Problem("broker_down", f"{fault} Work waits; none is lost.", _CHECK_BROKER)
    elif BEAT in alive and BROKER not in alive:
        yield Problem("broker_down", "Beat has not reached Redis lately. Work waits; none is lost.", _CHECK_BROKER)
    elif idle and BROKER_OUTAGE in alive:
        yield Problem("broker_down", "Redis was away, and the workers are reconnecting.", "Wait a few seconds.")
    elif idle:
        remedy = f"Start `backstory worker --queues {','.join(idle)}`."
        yield Problem("no_worker", f"No worker is serving: {', '.join(idle)}.", remedy)
