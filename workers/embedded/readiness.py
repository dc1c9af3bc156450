"""Waits until a job has been through each worker pool."""

import time
from collections.abc import Mapping
from functools import partial

from service.jobs.probes import queues_served, send_probes
from service.jobs.queues import Queue
from service.runtime import Runtime
from workers.processes import call_in_child
from workers.spawning import afresh
from workers.supervisor import Child, StartError, Supervisor

FIRST_JOB_SECS = 120
BROKER_SECS = 10


def require_broker(runtime: Runtime) -> None:
    """Names the cause, where the pools would only stay silent."""
    deadline = time.monotonic() + BROKER_SECS * runtime.settings.deadline_factor
    while fault := runtime.doorbell.fault():
        if time.monotonic() > deadline:
            raise StartError(f"BACKSTORY_BROKER: {fault}")
        time.sleep(0.2)


def wait_for_pools(supervisor: Supervisor, runtime: Runtime, pools: Mapping[Queue, Child]) -> None:
    """This process goes on forking, so it must be left with no connection or thread."""
    seconds = FIRST_JOB_SECS * runtime.settings.deadline_factor
    with runtime.catalog.unpooled() as db:
        since = db.value("SELECT now()")
        if not call_in_child(afresh(partial(_probe, runtime))):
            raise StartError("The workers' first jobs couldn't be queued.")

        def is_served(queue: Queue) -> bool:
            return queue in queues_served(db, since)

        for queue, pool in pools.items():
            supervisor.wait_until(partial(is_served, queue), f"{pool.name} finished no job", pool, seconds)


def _probe(runtime: Runtime) -> None:
    with runtime.catalog.unpooled() as db:
        send_probes(db)
        db.commit()
