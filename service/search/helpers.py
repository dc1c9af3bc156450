"""Lets a large search use a second core. numpy, the model and waits for Postgres all leave Python's lock free."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from service.foundation.process_local import ProcessLocal
from service.foundation.slots import SLOTS

T = TypeVar("T")

_helpers = ProcessLocal(lambda: ThreadPoolExecutor(SLOTS, thread_name_prefix="search"))


def meanwhile(work: Callable[[], T], *, if_: bool = True) -> Callable[[], T]:
    """Start it on another thread, and return what waits for the result. Small work is not worth handing over."""
    return _helpers.get().submit(work).result if if_ else work
