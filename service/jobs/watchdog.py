"""Ends a worker process whose work has hung, since Python can't stop a thread. Celery starts another in its place."""

import faulthandler
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from service.foundation.errors import DependencyUnavailable
from service.foundation.operation import describe_stack

log = logging.getLogger(__name__)

TICK_SECONDS = 2.5
LAST_WORDS_SECONDS = 10
STANDARD_ERROR = 2


class Watchdog:
    """Watches the thread that enters it. A process has one at a time, as it has one task at a time."""

    def __init__(self, seconds: float, *, on_tick: Callable[[], object], on_hang: Callable[[str], object]) -> None:
        """`on_hang` is told how long the work stood still and where, just before the process ends."""
        self._seconds = seconds
        self._on_tick, self._on_hang = on_tick, on_hang
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        self.note_progress()
        threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        faulthandler.cancel_dump_traceback_later()

    def note_progress(self) -> None:
        self._deadline = time.monotonic() + self._seconds
        # Our thread can't run while C code holds the interpreter's lock, and may itself wait for a frozen Postgres.
        # This timer needs neither.
        faulthandler.dump_traceback_later(self._seconds + LAST_WORDS_SECONDS, file=STANDARD_ERROR, exit=True)

    def _watch(self, thread: int) -> None:
        while not self._ended.wait(min(TICK_SECONDS, self._deadline - time.monotonic())):
            if time.monotonic() >= self._deadline:
                self._end_process(thread)
            with suppress(DependencyUnavailable):
                self._on_tick()

    def _end_process(self, thread: int) -> None:
        where = describe_stack(traceback.extract_stack(sys._current_frames()[thread]))
        account = f"no progress for {self._seconds:g} s, in {where}"
        log.error("This worker process is ending: its work made %s", account)
        try:
            self._on_hang(account)
        finally:
            os._exit(1)
