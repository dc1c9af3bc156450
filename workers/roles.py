"""The long-running roles. `up` forks them all from one process; a container runs one."""

import gc
import logging
import os
import socket
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from celery import Celery, signals

from service.foundation.errors import DependencyUnavailable
from service.foundation.settings import Settings
from service.jobs.queues import Queue
from service.runtime import Runtime
from workers.app import create_celery
from workers.processes import share_heaps
from workers.supervisor import Child, Supervisor

# Each queue has a Celery worker pool of its own, so that none waits behind another.
CONCURRENCY = {
    Queue.INGEST: 2,
    Queue.FLUSH: 1,
    Queue.PROMOTION: 1,
    Queue.EMBEDDING: 1,  # the model has threads of its own
    Queue.MAINTENANCE: 2,  # a long pass mustn't hold up an erasure
}
HEARTBEAT_SECS = 5
WORKER_GRACE_SECS = 25  # within the 30 s that container platforms allow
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
    except DependencyUnavailable:
        log.warning("Postgres isn't answering; starting anyway, and migrating on first contact")


def new_celery(runtime: Runtime) -> Celery:
    """Made before any fork, so that a bad setting stops the command and not each child in turn."""
    # With a receiver on this signal, Celery leaves our logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    return create_celery(runtime)


def preload_stack() -> None:
    preload("workers.gateway", *WORKER_MODULES, *MODEL_MODULES)


def background_children(celery: Celery) -> list[Child]:
    return [*_worker_pools(celery, list(Queue)), Child("beat", partial(run_beat, celery))]


def run_api(runtime: Runtime, scratch: Path | None = None) -> None:
    preload(*MODEL_MODULES, *DOORBELL_MODULES)
    from workers.gateway import serve

    serve(runtime, scratch)


def run_workers(celery: Celery, queues: Sequence[Queue], concurrency: int | None, heartbeat: Path | None) -> None:
    if heartbeat:
        signals.heartbeat_sent.connect(partial(_touch, heartbeat), weak=False)
    preload(*WORKER_MODULES)
    pools = _worker_pools(celery, queues, concurrency)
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


def _worker_pools(celery: Celery, queues: Sequence[Queue], concurrency: int | None = None) -> list[Child]:
    return [
        Child(f"worker-{queue}", partial(_run_worker_pool, celery, queue, concurrency or CONCURRENCY[queue]))
        for queue in queues
    ]


def _run_worker_pool(celery: Celery, queue: Queue, concurrency: int) -> None:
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
    with tempfile.TemporaryDirectory(prefix="backstory-pool-") as tempfile.tempdir:
        worker.start()
    raise SystemExit(worker.exitcode)


def _touch(path: Path, **_: Any) -> None:
    path.touch()
