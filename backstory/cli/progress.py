"""One progress bar for an import, from its first file to its last vector. Only a terminal gets it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from backstory.client import Client
from backstory.common.counting import counted
from backstory.errors import BackstoryError

CLEAR_LINE = "\r\x1b[K"
USABLE = "Search already finds every word. {} to go for search by meaning; Ctrl-C stops only this wait."
STEPS = 1000
SENDING_SHARE = 0.5  # of the bar; the rest is the server's work that remains once all is sent
POLL_SECONDS = 0.3
PATIENCE_SECONDS = 30  # other people's work also counts as pending, so on a busy server it may never reach nothing


class Progress:
    def __init__(self, total_bytes: int, *, waits: bool) -> None:
        self._is_shown = sys.stderr.isatty()
        self._waits = waits and self._is_shown
        self._steps_per_byte = STEPS * (SENDING_SHARE if self._waits else 1) / max(total_bytes, 1)
        self._bytes = 0
        self._bar = click.progressbar(length=STEPS, label="Importing", file=sys.stderr, hidden=not self._is_shown)

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._bar:
            yield

    def add_bytes(self, count: int) -> None:
        self._bytes += count
        self._move_to(self._bytes * self._steps_per_byte)

    def say(self, line: str) -> None:
        click.echo(f"{CLEAR_LINE}{line}" if self._is_shown else line, err=True)

    def finish(self) -> None:
        self._move_to(STEPS)

    def follow_indexing(self, client: Client) -> None:
        """All is stored by now, so neither Ctrl-C nor a failure to ask makes the import a failure."""
        if not self._waits:
            return
        self._bar.label = "Indexing "
        with suppress(KeyboardInterrupt, BackstoryError):
            if self._wait(client):
                self.finish()
                return
        self.say("Indexing goes on in the background. `backstory status` shows how far it is.")

    def _wait(self, client: Client) -> bool:
        """Return whether it has finished."""
        most, least, moved_at, is_usable = 0, sys.maxsize, time.monotonic(), False
        while pending := (status := client.status())["pending"]:
            if pending < least or pending > most:
                most, least, moved_at = max(most, pending), pending, time.monotonic()
            if status["problems"] or time.monotonic() > moved_at + PATIENCE_SECONDS:
                return False
            if not is_usable and not status["queues"]["ingest"] and (waiting := status["embedding_backlog"]):
                is_usable = True
                self.say(USABLE.format(counted(waiting, "passage")))
            self._move_to(STEPS * (1 - (1 - SENDING_SHARE) * pending / most))
            time.sleep(POLL_SECONDS)
        return True

    def _move_to(self, steps: float) -> None:
        self._bar.update(max(int(steps) - self._bar.pos, 0))
