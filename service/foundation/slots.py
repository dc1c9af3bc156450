"""Limits how many of a process's requests work at once. One that waits for somebody else doesn't count.

The rest stand in line here, where they hold nothing. All at work together, they would slow those that have the
catalog's connections until the others gave up waiting for one.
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
