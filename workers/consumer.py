"""How a worker pool waits for Redis."""

import logging
from typing import Any

from celery.worker.consumer.consumer import Consumer
from celery.worker.state import maybe_shutdown

RECONNECT_SECS = 2

log = logging.getLogger(__name__)


class PromptConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's pauses grow to half a minute, for which work would wait after Redis was back."""

        def warn(error: Exception, _: float) -> None:
            log.warning("Can't connect to Redis (%s); trying again.", error)

        conn.ensure_connection(
            warn, interval_start=RECONNECT_SECS, interval_step=0, interval_max=RECONNECT_SECS, callback=maybe_shutdown
        )
        self.first_connection_attempt = False
        return conn
