"""What beat does, and when."""

import logging
from contextlib import suppress
from typing import Any, cast

from celery.beat import ScheduleEntry, Scheduler

from service.foundation.errors import DependencyUnavailable
from service.jobs.heartbeats import BEAT, BROKER, record_heartbeat
from service.jobs.queues import Queue
from tasks.base import CHORES, RuntimeApp

log = logging.getLogger(__name__)

PULSE = f"{Queue.INGEST}.sweep"


def beat_schedule() -> dict[str, dict[str, Any]]:
    # Ticks expire, so that a worker that has been away doesn't come back to hours of them.
    return {
        name: {"task": name, "schedule": seconds, "options": {"expires": max(seconds, 30)}}
        for name, seconds in CHORES.items()
    }


class HeartbeatScheduler(Scheduler):
    """Keeps no file, and tells the catalog that beat, and the broker, are alive."""

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        alive = [BEAT]
        try:
            self.apply_async(entry, advance=False)
            alive.append(BROKER)
        except Exception as error:
            log.warning("The broker is not answering (%s); %s was skipped.", type(error).__name__, entry.name)
        if entry.name == PULSE:
            with suppress(DependencyUnavailable), cast(RuntimeApp, self.app).runtime.catalog.reading() as db:
                for name in alive:
                    record_heartbeat(db, name)

    @property
    def producer(self) -> Any:
        """None, so that each tick takes a pooled connection; Celery's own waits for the broker with a back-off."""
