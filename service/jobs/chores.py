"""Runs one chore: periodic work that is safe to miss or to repeat, and so needs no place in the ledger."""

import logging
from collections.abc import Callable

from service.foundation.errors import DependencyUnavailable
from service.foundation.operation import describe_without_content
from service.jobs.heartbeats import record_chore, record_heartbeat
from service.jobs.queues import Queue
from service.jobs.watchdog import Watchdog
from service.runtime import Runtime

log = logging.getLogger(__name__)

Chore = Callable[[Runtime], object]


def run_chore(runtime: Runtime, name: str, chore: Chore) -> None:
    """Nothing is raised, since Celery would publish the exception's text."""
    queue = Queue.of_task(name)

    def show_life() -> None:
        with runtime.catalog.reading() as db:
            record_heartbeat(db, queue)

    def record(*, failed: bool) -> None:
        with runtime.catalog.reading() as db:
            record_chore(db, name, failed=failed)

    seconds = queue.deadline_seconds * runtime.settings.deadline_factor
    try:
        with Watchdog(seconds, on_tick=show_life, on_hang=lambda _: record(failed=True)):
            record(failed=not _succeeds(runtime, name, chore))
    except DependencyUnavailable as outage:
        log.warning("%s was skipped: %s", name, outage)


def _succeeds(runtime: Runtime, name: str, chore: Chore) -> bool:
    try:
        chore(runtime)
    except DependencyUnavailable:
        raise
    except Exception as error:
        log.error("%s raised %s", name, describe_without_content(error))
        return False
    return True
