"""Resources that must not cross a fork: connection pools, model sessions, threads."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class ProcessLocal(Generic[T]):
    """A value made on first use, once in each process."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        # A parent's value stays referenced in its children, whose finalisers would otherwise close its sockets.
        self._values: dict[int, T] = {}
        self._lock = threading.Lock()

    def get(self) -> T:
        process = os.getpid()
        if process not in self._values:
            with self._lock:
                if process not in self._values:
                    self._values[process] = self._make()
        return self._values[process]
