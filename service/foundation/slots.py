"""Limits how many of a process's requests work at once. A request that only waits, as for a job, doesn't count.

The others queue here, before they take a connection to Postgres. If all ran together, those that held a connection
would get so little of the processor that the rest would give up waiting for one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

SLOTS = 16

_free = threading.Semaphore(SLOTS)
_this_thread = threading.local()


@contextmanager
def slot() -> Iterator[None]:
    with _free:
        _this_thread.has_slot = True
        try:
            yield
        finally:
            _this_thread.has_slot = False


@contextmanager
def standing_aside() -> Iterator[None]:
    """Give up this thread's slot, if it has one, for a block that only waits and holds no connection."""
    if not getattr(_this_thread, "has_slot", False):
        yield
        return
    _free.release()
    try:
        yield
    finally:
        _free.acquire()
