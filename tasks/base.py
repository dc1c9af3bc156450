"""The two shapes of task: a job from the ledger, and a chore that beat repeats."""

from functools import partial
from typing import Any, cast

from celery import Celery, Task, shared_task

from service.jobs.chores import Chore, run_chore
from service.jobs.probes import answer_probe, probe_of
from service.jobs.queues import Kind, Queue
from service.jobs.runner import Handler, run_job
from service.jobs.sweep import sweep
from service.runtime import Runtime

# Seconds between runs, by task name. Beat's schedule is made from this.
CHORES: dict[str, float] = {}
SWEEP_SECONDS = 2


class RuntimeApp(Celery):
    runtime: Runtime


def job(kind: Kind, handler: Handler) -> None:
    @shared_task(name=kind.value, bind=True)
    def task(self: "Task[Any, str]", job_id: str) -> str:
        return run_job(cast(RuntimeApp, self.app).runtime, job_id, handler)


def chore(name: str, do: Chore, *, every: float) -> None:
    CHORES[name] = every

    # Without events, which would bury the jobs in Flower.
    @shared_task(name=name, bind=True, send_events=False)
    def task(self: "Task[Any, None]") -> None:
        run_chore(cast(RuntimeApp, self.app).runtime, name, do)


def swept(queue: Queue) -> None:
    """The tasks that every queue has."""
    job(probe_of(queue), answer_probe)
    chore(f"{queue}.sweep", partial(sweep, queue=queue), every=SWEEP_SECONDS)
