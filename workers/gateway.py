"""The API on gunicorn."""

import gc
import logging
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from service.api.app import create_app
from service.api.request_metrics import share_between_processes
from service.index.embedders import Embedders
from service.runtime import Runtime
from service.search.haystack.sketch.cache import sketch_cache
from workers.connections import MAX_CONNECTIONS, ThreadPerConnection
from workers.mcp_route import mount_mcp
from workers.processes import die_with

MAX_DEFAULT_WORKERS = 4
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
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        super().__init__()

    def load_config(self) -> None:
        settings = self._runtime.settings
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        options = {
            "bind": f"{host}:{settings.port}",
            "worker_class": ThreadPerConnection,
            "workers": settings.api_workers or min(_cores(), MAX_DEFAULT_WORKERS),
            "threads": THREADS,
            "worker_connections": MAX_CONNECTIONS,
            "keepalive": KEEPALIVE_SECS,
            "graceful_timeout": GRACE_SECS,
            "preload_app": True,
            "control_socket_disable": True,
            "logger_class": RootLogger,
            "post_fork": self._after_fork,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        app = create_app(self._runtime)
        mount_mcp(app)
        gc.freeze()
        return app

    def _after_fork(self, arbiter: Any, worker: Any) -> None:
        die_with(arbiter.pid)  # an orphan would keep the port
        self._runtime.part(Embedders).warm()  # in the background
        sketch_cache(self._runtime).keep_warm()


def serve(runtime: Runtime, scratch: Path | None = None) -> None:
    arbiter = os.getpid()
    metrics = Path(tempfile.mkdtemp(prefix="backstory-metrics-", dir=scratch))
    share_between_processes(metrics)
    try:
        Gateway(runtime).run()
    finally:
        if os.getpid() == arbiter:  # gunicorn's workers leave through here too
            shutil.rmtree(metrics, ignore_errors=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
