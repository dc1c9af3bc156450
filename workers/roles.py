"""The long-running roles. `up` starts them all from one process; a container runs one."""

import gc
import logging
import os
import socket
import tempfile
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from celery import Celery, signals

from service.foundation.errors import DependencyUnavailable
from service.foundation.settings import Settings
from service.jobs.queues import Queue
from service.runtime import Runtime
from workers.gateway import serve
from workers.processes import lower_priority, share_heaps
from workers.spawning import afresh, must_spawn
from workers.supervisor import Child, Supervisor

# Each queue has a Celery worker pool of its own, so that none waits behind another.
CONCURRENCY = {
    Queue.INGEST: 2,
    Queue.FLUSH: 1,
    Queue.PROMOTION: 1,
    Queue.EMBEDDING: 1,  # the model has threads of its own
    Queue.MAINTENANCE: 2,  # a long pass mustn't hold up an erasure
}
# The model would take half the processor from an import, whose words can be searched before its vectors are made.
EMBEDDING_NICENESS = 7
HEARTBEAT_SECS = 5
WORKER_GRACE_SECS = 25  # within the 30 s that container platforms allow
API_MODULES = ("workers.web_app",)
# Publishing needs these. Imported before the fork, they don't delay each API process's first write.
DOORBELL_MODULES = ("celery.app.amqp", "kombu.transport.redis")
# Celery imports these only as a worker starts. Imported before the fork, they are shared by all the workers.
WORKER_MODULES = (
    *DOORBELL_MODULES,
    "celery.app.control",
    "celery.app.events",
    "celery.app.log",
    "celery.apps.beat",
    "celery.apps.worker",
    "celery.backends.base",
    "celery.concurrency.prefork",
    "celery.events.dispatcher",
    "celery.worker.autoscale",
    "celery.worker.components",
    "celery.worker.strategy",
    "workers.consumer",
)
# The local model needs these, and they are shared in the same way.
MODEL_MODULES = ("onnxruntime", "huggingface_hub:snapshot_download")

log = logging.getLogger(__name__)


def preload(*modules: str) -> None:
    """Import what the children need, and keep the collector from copying those pages in each of them."""
    for module in modules:
        resolve_name(module)
    gc.freeze()
    share_heaps()


def prepare_if_reachable(runtime: Runtime) -> None:
    try:
        runtime.catalog.prepare()
    except DependencyUnavailable as outage:
        log.warning("%s Starting anyway, and migrating on first contact.", outage)


def preload_stack() -> None:
    preload(*API_MODULES, *WORKER_MODULES, *MODEL_MODULES)


def api_role(runtime: Runtime, scratch: Path | None = None) -> Callable[[], object]:
    """What a process calls to become the API."""
    if must_spawn():
        # gunicorn can only fork, so its master is a fresh interpreter that loads nothing of the application.
        return afresh(partial(serve, runtime.settings, scratch))

    def serve_preloaded() -> None:
        preload(*API_MODULES, *MODEL_MODULES, *DOORBELL_MODULES)
        serve(runtime.settings, scratch, shared=runtime)

    return serve_preloaded


def worker_pools(
    celery: Celery, queues: Sequence[Queue], concurrency: int | None = None, heartbeat: Path | None = None
) -> dict[Queue, Child]:
    def role(queue: Queue) -> Callable[[], object]:
        return afresh(partial(_run_worker_pool, celery, queue, concurrency or CONCURRENCY[queue], heartbeat))

    return {queue: Child(f"worker-{queue}", role(queue)) for queue in queues}


def run_workers(celery: Celery, queues: Sequence[Queue], concurrency: int | None, heartbeat: Path | None) -> None:
    preload(*WORKER_MODULES)
    pools = list(worker_pools(celery, queues, concurrency, heartbeat).values())
    if len(pools) == 1:
        pools[0].target()
        return
    supervisor = Supervisor(log.warning, grace_secs=WORKER_GRACE_SECS)
    with supervisor.running():
        for pool in pools:
            supervisor.start(pool)
        supervisor.watch()


def run_beat(celery: Celery, heartbeat: Path | None = None) -> None:
    if heartbeat:
        signals.after_task_publish.connect(partial(_touch, heartbeat), weak=False)
    celery.Beat(quiet=True, redirect_stdouts=False).run()


def run_flower(celery: Celery, settings: Settings, login: str) -> None:
    """`login` is `user:password`."""
    from workers.monitor import serve

    serve(celery, settings.host, settings.flower_port, login)


def _run_worker_pool(celery: Celery, queue: Queue, concurrency: int, heartbeat: Path | None) -> None:
    if heartbeat:
        signals.heartbeat_sent.connect(partial(_touch, heartbeat), weak=False)
    if queue is Queue.EMBEDDING:
        lower_priority(EMBEDDING_NICENESS)
    worker = celery.Worker(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue.value],
        pool_cls="prefork",
        consumer_cls="workers.consumer:PromptConsumer",
        concurrency=concurrency,
        heartbeat_interval=HEARTBEAT_SECS,
        # Workers have nothing to tell one another, and asking costs a second at each start.
        without_gossip=True,
        without_mingle=True,
        redirect_stdouts=False,
        quiet=True,
    )
    # Celery removes its temporary folder in an exit handler, which forked roles never run. So it goes inside ours.
    with nullcontext() if must_spawn() else tempfile.TemporaryDirectory(prefix="backstory-pool-") as tempfile.tempdir:
        worker.start()
    raise SystemExit(worker.exitcode)


def _touch(path: Path, **_: Any) -> None:
    path.touch()
