"""Tells workers about jobs. A ring that is lost costs only time, because the sweep rings again."""

import logging
import ssl
import time
from enum import IntEnum
from typing import Any, NamedTuple

from celery import Celery
from kombu.utils.url import parse_url

from service.foundation.process_local import ProcessLocal

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 0.5
QUIET_SECONDS = 5


class Priority(IntEnum):
    """On Redis, lower goes first."""

    LIVE = 0
    BULK = 6
    AFTER_BULK = 9


class Ring(NamedTuple):
    task: str
    queue: str
    job_id: str
    priority: Priority


def tls_options(broker: str) -> dict[str, Any] | None:
    """For Celery's `broker_use_ssl`. Left to itself, it would accept any certificate from a rediss:// server."""
    if not broker.startswith("rediss://"):
        return None
    return {"ssl_cert_reqs": ssl.CERT_REQUIRED, **parse_url(broker).get("ssl", {})}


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
                priority=ring.priority.value,
                retry=False,
                ignore_result=True,
            )
        except Exception as error:
            # The job is committed, so no failure here may fail the request. Nor should each request wait to find out.
            self._quiet_until = time.monotonic() + QUIET_SECONDS
            log.warning("%s The sweep will deliver the jobs.", _describe_fault(error))

    def fault(self) -> str | None:
        """Why the broker can't be used at this moment, if it can't."""
        try:
            with self._publisher.get().connection_for_write() as connection:
                connection.connect()
        except Exception as error:
            return _describe_fault(error)
        return None

    def _make_publisher(self) -> Celery:
        publisher = Celery(broker=self._broker, set_as_current=False)
        publisher.conf.update(
            broker_use_ssl=tls_options(self._broker),
            broker_pool_acquire_timeout=TIMEOUT_SECONDS,
            broker_connection_timeout=TIMEOUT_SECONDS,
            broker_transport_options={
                "socket_timeout": TIMEOUT_SECONDS,
                "socket_connect_timeout": TIMEOUT_SECONDS,
                "max_retries": 0,
            },
        )
        return publisher


def _describe_fault(error: Exception) -> str:
    """kombu turns every error into one type, and its message may hold the broker's address."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "Redis's certificate is not trusted, or is for another name."
    if "invalid username-password" in str(error) or "Authentication required" in str(error):
        return "Redis refuses the login."
    return "Redis is not answering."
