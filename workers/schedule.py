"""What beat does, and when."""

import logging
import time
from contextlib import suppress
from typing import Any, cast

from celery.beat import ScheduleEntry, Scheduler

from service.foundation.errors import DependencyUnavailable
from service.jobs.heartbeats import BEAT, BROKER, BROKER_OUTAGE, record_heartbeat
from tasks.base import CHORES, RuntimeApp

log = logging.getLogger(__name__)

PULSE_SECS = 1


def beat_schedule() -> dict[str, dict[str, Any]]:
    # Ticks expire, so that a worker that has been away doesn't come back to hours of them.
    return {
        name: {"task": name, "schedule": seconds, "options": {"expires": max(seconds, 30)}}
        for name, seconds in CHORES.items()
    }


class HeartbeatScheduler(Scheduler):
    """Keeps no file, and tells the catalog that beat, and the broker, are alive."""

    _next_pulse = 0.0

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        try:
            self.apply_async(entry, advance=False)
            broker = BROKER
        except Exception as error:
            log.warning("The broker is not answering (%s); %s was skipped.", type(error).__name__, entry.name)
            broker = BROKER_OUTAGE
        # Any entry may record the pulse. While Redis is frozen each takes seconds, so no single one runs often enough.
        if time.monotonic() >= self._next_pulse:
            self._next_pulse = time.monotonic() + PULSE_SECS
            with suppress(DependencyUnavailable), cast(RuntimeApp, self.app).runtime.catalog.reading() as db:
                record_heartbeat(db, BEAT)
                record_heartbeat(db, broker)

    @property
    def producer(self) -> Any:
        """Celery's own producer would wait for an absent broker. With None, each entry borrows one that doesn't."""
