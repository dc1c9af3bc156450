"""Keeps a slow client's delays to itself.

gunicorn's gthread worker reads and writes without a time limit, on a few threads that all connections share. Here a
connection in use has a thread to itself, and `service.foundation.slots` limits how many of them work at once.
"""

import contextlib
import mmap
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from gunicorn.util import close_graceful
from gunicorn.workers.gthread import TConn, ThreadWorker

MAX_CONNECTIONS = 900  # with the process's other files, within the usual limit of 1,024
EXCHANGE_SECS = 90  # to send a request, wait 30 seconds for its job, and read the answer
YIELD_SECS = 0.002  # to a process with fewer connections

# How many more connections each process could take, by its number. They are forked after this, and so share it.
_room = memoryview(mmap.mmap(-1, 1024)).cast("i")


class ThreadPerConnection(ThreadWorker):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._deadlines: dict[TConn, float] = {}  # soonest first; only the main thread touches it

    def accept(self, listener: socket.socket) -> None:
        """Whichever process wakes first would take them all, and agents keep their connections for hours."""
        if MAX_CONNECTIONS - self.nr_conns < max(_room):
            time.sleep(YIELD_SECS)
        super().accept(listener)

    def notify(self) -> None:
        """The main loop calls this on every round."""
        _room[self.age % len(_room)] = MAX_CONNECTIONS - self.nr_conns
        super().notify()

    def forget_connections(self) -> None:
        """Called in the master once this process has ended."""
        _room[self.age % len(_room)] = 0

    def get_thread_pool(self) -> ThreadPoolExecutor:
        # It starts a thread only when none is idle.
        return ThreadPoolExecutor(self.worker_connections)

    def enqueue_req(self, conn: TConn) -> None:
        conn.data_ready = True  # or gunicorn would open a selector, which is another file, to wait for the first byte
        self._deadlines[conn] = time.monotonic() + EXCHANGE_SECS
        super().enqueue_req(conn)

    def handle(self, conn: TConn) -> object:
        if not (keep_alive := super().handle(conn)):
            # gunicorn waits up to two seconds for the client to hang up, and would do it on the thread that accepts.
            with contextlib.suppress(OSError):
                close_graceful(conn.sock.dup())
            _cut_off(conn)
        return keep_alive

    def finish_request(self, conn: TConn, fs: Future[object]) -> None:
        self._deadlines.pop(conn, None)
        super().finish_request(conn, fs)

    def murder_pending(self) -> None:
        """The main loop calls this at least once a second."""
        while (conn := next(iter(self._deadlines), None)) and self._deadlines[conn] < time.monotonic():
            del self._deadlines[conn]
            _cut_off(conn)


def _cut_off(conn: TConn) -> None:
    """Whatever waits to read from it or write to it returns at once."""
    with contextlib.suppress(OSError):
        conn.sock.shutdown(socket.SHUT_RDWR)
