"""The two shapes of task: a job from the ledger, and a chore that beat repeats."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from celery import Celery, Task, shared_task

from service.foundation.errors import DependencyUnavailable
from service.foundation.operation import describe_without_content
from service.jobs.queues import Kind, Queue
from service.jobs.runner import Handler, run_job
from service.jobs.sweep import sweep
from service.runtime import Runtime

log = logging.getLogger(__name__)

# Seconds between runs, by task name. Beat's schedule is made from this.
CHORES: dict[str, float] = {}
SWEEP_SECONDS = 2


class RuntimeApp(Celery):
    runtime: Runtime


def job(kind: Kind, handler: Handler) -> None:
    @shared_task(name=kind.value, bind=True)
    def task(self: "Task[Any, str]", job_id: str) -> str:
        return run_job(cast(RuntimeApp, self.app).runtime, job_id, handler)


def chore(name: str, do: Callable[[Runtime], object], *, every: float) -> None:
    """A chore is safe to miss or to repeat, so it needs no place in the ledger."""
    CHORES[name] = every

    # Without events, which would bury the jobs in Flower.
    @shared_task(name=name, bind=True, send_events=False)
    def task(self: "Task[Any, None]") -> None:
        try:
            do(cast(RuntimeApp, self.app).runtime)
        except DependencyUnavailable as outage:
            log.warning("%s was skipped: %s", name, outage)
        except Exception as error:
            log.error("%s raised %s", name, describe_without_content(error))


def swept(queue: Queue) -> None:
    chore(f"{queue}.sweep", partial(sweep, queue=queue), every=SWEEP_SECONDS)
