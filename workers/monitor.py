"""Flower, read-only and behind a login."""

import signal
import sys

from celery import Celery
from flower import urls
from flower.app import Flower
from flower.options import default_options
from tornado.ioloop import PeriodicCallback

INSPECT_SECS = 20
MAX_TASKS = 10_000
FORGET_WORKER_SECS = 120  # a restarted pool has a new name


def serve(celery: Celery, host: str, port: int, login: str) -> None:
    options = {
        "address": host,
        "port": port,
        "basic_auth": [login],
        "read_only": True,
        # A task succeeds whatever became of its job. Its argument is the job's id, and its result the outcome.
        "tasks_columns": "name,args,result,received,runtime,worker",
        "max_tasks": MAX_TASKS,
        "purge_offline_workers": FORGET_WORKER_SECS,
    }
    for name, value in options.items():
        setattr(default_options, name, value)
    # Flower would serve its own metrics without a login, so that route is removed.
    urls.handlers[:] = [route for route in urls.handlers if not (isinstance(route, tuple) and route[0] == "/metrics")]
    flower = Flower(capp=celery, options=default_options, **urls.settings)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    flower.start_http_server()
    # Left to itself, Flower asks the workers for their queues only once, and so misses those that start later.
    PeriodicCallback(flower.update_workers, INSPECT_SECS * 1000).start()
    try:
        flower.start()
    finally:
        flower.stop()
