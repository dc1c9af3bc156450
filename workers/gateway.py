"""The API on gunicorn.

Where forking is unsafe, the master must not load the application (see `workers.spawning`), so this module imports it
only inside the methods that the workers run.
"""

import logging
import os
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from service.foundation.settings import Settings
from workers.connections import MAX_CONNECTIONS, ThreadPerConnection
from workers.processes import die_with

if TYPE_CHECKING:
    from flask import Flask

    from service.runtime import Runtime

MAX_DEFAULT_WORKERS = 4
MAX_DEFAULT_UNSHARED_WORKERS = 2  # each then has its own copy of the code and the model
THREADS = 16  # our worker sizes its own threads; gunicorn uses this only to keep as many connections from idling
KEEPALIVE_SECS = 620  # longer than any common proxy keeps an idle connection, so that the proxy closes first
GRACE_SECS = 35  # longer than a request may wait for its job


class RootLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's own messages through our handler."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True
        self.error_log.setLevel(logging.NOTSET)


class Gateway(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, metrics: Path, shared: "Runtime | None") -> None:
        self._settings, self._metrics, self._shared = settings, metrics, shared
        super().__init__()

    def load_config(self) -> None:
        settings = self._settings
        most_workers = MAX_DEFAULT_WORKERS if self._shared else MAX_DEFAULT_UNSHARED_WORKERS
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        options = {
            "bind": f"{host}:{settings.port}",
            "worker_class": ThreadPerConnection,
            "workers": settings.api_workers or min(_cores(), most_workers),
            "threads": THREADS,
            "worker_connections": MAX_CONNECTIONS,
            "keepalive": KEEPALIVE_SECS,
            "graceful_timeout": GRACE_SECS,
            "preload_app": self._shared is not None,
            "control_socket_disable": True,
            "logger_class": RootLogger,
            "post_fork": self._after_fork,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> "Flask":
        from workers.web_app import create_web_app

        return create_web_app(self._runtime, self._metrics)

    def _after_fork(self, arbiter: Any, worker: Any) -> None:
        die_with(arbiter.pid)  # an orphan would keep the port
        from workers.web_app import warm

        warm(self._runtime)

    @cached_property
    def _runtime(self) -> "Runtime":
        from service.runtime import Runtime

        return self._shared or Runtime(self._settings)


def serve(settings: Settings, scratch: Path | None, *, shared: "Runtime | None" = None) -> None:
    """With a `shared` runtime, the application is loaded once, before the workers are forked."""
    arbiter = os.getpid()
    metrics = Path(tempfile.mkdtemp(prefix="backstory-metrics-", dir=scratch))
    try:
        Gateway(settings, metrics, shared).run()
    finally:
        if os.getpid() == arbiter:  # gunicorn's workers leave through here too
            shutil.rmtree(metrics, ignore_errors=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
