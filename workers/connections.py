"""Keeps a slow client's delays to itself.

gunicorn's gthread worker reads and writes without a time limit, on a few threads that all connections share. Here a
connection in use has a thread to itself, and `service.foundation.slots` limits how many of them work at once.

Overriding `handle` relies on gunicorn's insides, so pyproject.toml caps its version. Before raising the cap, run
tests/service/api/test_slow_clients.py.
"""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from gunicorn.workers.gthread import TConn, ThreadWorker

MAX_CONNECTIONS = 900  # with the process's other files, within the usual limit of 1,024
EXCHANGE_SECS = 90  # to send a request, wait 30 seconds for its job, and read the answer
LINGER_SECS = 2  # for a client that has its last answer to send more, or to hang up

# When each connection that is in use will be cut off, soonest first.
_deadlines: dict[TConn, float] = {}


class ThreadPerConnection(ThreadWorker):  # type: ignore[misc]
    def get_thread_pool(self) -> ThreadPoolExecutor:
        # It starts a thread only when none is idle.
        return ThreadPoolExecutor(self.worker_connections)

    def handle(self, conn: TConn) -> object:
        """Serve one request, on the connection's own thread."""
        conn.data_ready = True  # or gunicorn would open a selector, which is another file, to wait for the first byte
        _deadlines[conn] = time.monotonic() + EXCHANGE_SECS
        try:
            if not (keep_alive := super().handle(conn)):
                _hang_up(conn)
            return keep_alive
        finally:
            del _deadlines[conn]

    def notify(self) -> None:
        """gunicorn calls this at least once a second."""
        super().notify()
        now = time.monotonic()
        for conn, deadline in _deadlines.copy().items():
            if deadline > now:
                break
            _cut_off(conn)


def _hang_up(conn: TConn) -> None:
    """Discard what the client is still sending: many read no answer, even a refusal, until their body is out.

    gunicorn would stop after 64 KB, and would wait for the client on the thread that accepts new connections.
    """
    with contextlib.suppress(OSError):
        conn.sock.shutdown(socket.SHUT_WR)
        conn.sock.settimeout(LINGER_SECS)
        while conn.sock.recv(65536):
            pass
    _cut_off(conn)


def _cut_off(conn: TConn) -> None:
    """Whatever waits to read from it or write to it returns at once."""
    with contextlib.suppress(OSError):
        conn.sock.shutdown(socket.SHUT_RDWR)
