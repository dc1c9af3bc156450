"""Tells workers about jobs. A ring that is lost costs only time, because the sweep rings again."""

import logging
import time
from typing import NamedTuple

from celery import Celery

from service.foundation.process_local import ProcessLocal

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 0.5
QUIET_SECONDS = 5
LIVE_PRIORITY, BULK_PRIORITY = 0, 6  # on Redis, lower goes first


class Ring(NamedTuple):
    task: str
    queue: str
    job_id: str
    bulk: bool


class Doorbell:
    def __init__(self, broker: str) -> None:
        self._broker = broker
        self._publisher = ProcessLocal(self._make_publisher)
        self._quiet_until = 0.0

    def ring(self, ring: Ring) -> None:
        if not self._broker or time.monotonic() < self._quiet_until:
            return
        try:
            self._publisher.get().send_task(
                ring.task,
                (ring.job_id,),
                queue=ring.queue,
                priority=BULK_PRIORITY if ring.bulk else LIVE_PRIORITY,
                retry=False,
                ignore_result=True,
            )
        except Exception as error:
            # The job is committed, so no failure here may fail the request. Nor should each request wait to find out.
            self._quiet_until = time.monotonic() + QUIET_SECONDS
            log.warning("The broker is not answering (%s); the sweep will deliver the jobs.", type(error).__name__)

    def _make_publisher(self) -> Celery:
        publisher = Celery(broker=self._broker, set_as_current=False)
        publisher.conf.update(
            broker_pool_acquire_timeout=TIMEOUT_SECONDS,
            broker_connection_timeout=TIMEOUT_SECONDS,
            broker_transport_options={
                "socket_timeout": TIMEOUT_SECONDS,
                "socket_connect_timeout": TIMEOUT_SECONDS,
                "max_retries": 0,
            },
        )
        return publisher
