"""The Celery app."""

from importlib import import_module

from kombu import Queue as BrokerQueue

from service.foundation.doorbell import tls_options
from service.jobs.queues import Queue
from service.promotions.approvers import configured_approver
from service.runtime import Runtime
from tasks.base import RuntimeApp
from workers.schedule import HeartbeatScheduler, beat_schedule


def create_celery(runtime: Runtime) -> RuntimeApp:
    configured_approver(runtime)  # a bad one stops start-up, not the first proposal
    for queue in Queue:
        import_module(f"tasks.{queue}")
    app = RuntimeApp("backstory", broker=runtime.settings.broker)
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
