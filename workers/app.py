"""The Celery app."""

import warnings
from importlib import import_module
from typing import Any

from celery import signals
from kombu import Queue as BrokerQueue

from service.foundation.doorbell import tls_options
from service.foundation.logs import configure_logging
from service.jobs.queues import Queue
from service.promotions.approvers import configured_approver
from service.runtime import Runtime
from tasks.base import RuntimeApp
from workers.schedule import HeartbeatScheduler, beat_schedule
from workers.spawning import must_spawn

POOL_PROCESS_START_SECS = 120  # a spawned one imports everything again, while all the others do the same


class WorkerApp(RuntimeApp):
    def __reduce__(self) -> Any:
        """Celery would hand a spawned process only the configuration, without our tasks or their runtime."""
        return _create_in_spawned_process, (self.runtime,)


def create_celery(runtime: Runtime) -> RuntimeApp:
    """Call before starting any child, so that a bad setting stops the command and not each child in turn."""
    configured_approver(runtime)
    # With a receiver on this signal, Celery leaves our logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # Celery warns of root because of pickle, which we don't accept.
    warnings.filterwarnings("ignore", message="(?s).*(superuser privileges|An entry for the specified gid)")
    for queue in Queue:
        import_module(f"tasks.{queue}")
    app = WorkerApp("backstory", broker=runtime.settings.broker)
    app.runtime = runtime
    app.conf.update(
        task_queues=[BrokerQueue(queue.value, routing_key=queue.value) for queue in Queue],
        task_default_queue=Queue.MAINTENANCE.value,
        task_routes={f"{queue}.*": {"queue": queue.value} for queue in Queue},
        # Results, retries and redelivery are the ledger's business.
        task_ignore_result=True,
        task_publish_retry=False,
        # Redis hands out urgent jobs before bulk ones, but a job that a worker has fetched can't be overtaken.
        worker_prefetch_multiplier=1,
        worker_pool_start_method="spawn" if must_spawn() else "fork",
        worker_proc_alive_timeout=POOL_PROCESS_START_SECS,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_use_ssl=tls_options(runtime.settings.broker),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
            # Beat must not wait for Redis to come back: status would take its silence for its death.
            "max_retries": 0,
            # Otherwise a worker would count a task as its own until Redis had taken the acknowledgement. One that was
            # lost in an outage would leave the worker fetching nothing more.
            "ack_emulation": False,
        },
        beat_schedule=beat_schedule(),
        beat_scheduler=f"{HeartbeatScheduler.__module__}:{HeartbeatScheduler.__name__}",
    )
    return app


def _create_in_spawned_process(runtime: Runtime) -> RuntimeApp:
    configure_logging()
    return create_celery(runtime)
