"""Keeps a set of child processes running, and stops them in order."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from workers.processes import STOP_SIGNALS, fork, kill_session

TICK_SECS = 0.2
STEADY_SECS = 10  # a child that ran this long is restarted at once
MAX_RESTART_DELAY_SECS = 15
START_SECS = 600  # Postgres may have a long log to replay
MAX_LOG_BYTES = 20_000_000
LOG_TAIL_LINES = 8


class StartError(Exception):
    """Something could not be started. The message says what, for the user."""


@dataclass
class Child:
    name: str
    target: Callable[[], object]
    user: pwd.struct_passwd | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    is_server: bool = False  # the other children need it until they have stopped
    pid: int | None = None
    started_at: float = 0
    restart_at: float = 0
    restart_delay: float = 0


class Supervisor:
    """With a `folder`, each child logs to a file there, and survivors of a killed supervisor are cleared first."""

    def __init__(self, report: Callable[[str], object], *, grace_secs: float, folder: Path | None = None) -> None:
        self._report = report
        self._grace_secs = grace_secs
        self._folder = folder
        self._children: list[Child] = []
        self._hurry = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """A stop signal ends the block quietly. However it ends, no child is left."""
        self._on_stop_signals(self._interrupt)
        try:
            self._clear_survivors()
            yield
        except KeyboardInterrupt:
            pass
        finally:
            self._on_stop_signals(self._lose_patience)
            self._stop([child for child in self._children if not child.is_server])
            self._stop([child for child in self._children if child.is_server])
            self._record()

    def start(self, child: Child) -> None:
        self._children.append(child)
        self._launch(child)

    def wait_until(
        self, condition: Callable[[], bool], failure: str, awaited: Child | None = None, seconds: float = START_SECS
    ) -> None:
        """Wait during start-up, when a child that ends is an error, since restarting it wouldn't help."""
        deadline = time.monotonic() + seconds
        while not condition():
            for child in self._children:
                if ending := self._reap(child):
                    raise StartError(f"{child.name} {ending} while starting.{self._log_tail(child)}")
            if time.monotonic() > deadline:
                raise StartError(f"{failure} in {seconds:g} seconds.{self._log_tail(awaited) if awaited else ''}")
            time.sleep(0.02)

    def watch(self) -> None:
        """Restart whatever ends, until a stop signal arrives."""
        while True:
            for child in self._children:
                if ending := self._reap(child):
                    self._schedule_restart(child, ending)
                if child.pid is None and time.monotonic() >= child.restart_at:
                    self._launch(child)
                self._rotate_log(child)
            time.sleep(TICK_SECS)

    def _launch(self, child: Child) -> None:
        def note_pid(pid: int) -> None:
            child.pid, child.started_at = pid, time.monotonic()

        output = self._log(child)
        fork(child.target, output=output, user=child.user, orphan_signal=child.orphan_signal, note_pid=note_pid)
        self._record()

    def _reap(self, child: Child) -> str | None:
        """Say how the child ended, if it just has."""
        if child.pid is None:
            return None
        pid, status = os.waitpid(child.pid, os.WNOHANG)
        if not pid:
            return None
        child.pid = None
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # what it started would compete with its successor
        code = os.waitstatus_to_exitcode(status)
        return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"

    def _schedule_restart(self, child: Child, ending: str) -> None:
        now = time.monotonic()
        if now - child.started_at > STEADY_SECS:
            child.restart_delay = 0
        child.restart_at = now + child.restart_delay
        child.restart_delay = min(2 * child.restart_delay + 0.5, MAX_RESTART_DELAY_SECS)
        where = f" Its log is {log}" if (log := self._log(child)) else ""
        self._report(f"{child.name} {ending}, and is being restarted.{where}")

    def _stop(self, children: list[Child]) -> None:
        for child in children:
            if child.pid:
                os.kill(child.pid, child.stop_signal)
        deadline = time.monotonic() + self._grace_secs
        while pids := [child.pid for child in children if not self._reap(child) and child.pid]:
            if self._hurry or time.monotonic() > deadline:
                for pid in pids:
                    kill_session(pid)
            time.sleep(0.02)
        self._hurry = False

    def _on_stop_signals(self, handler: Callable[..., None]) -> None:
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, handler)

    def _interrupt(self, *_: object) -> None:
        self._on_stop_signals(self._lose_patience)
        raise KeyboardInterrupt

    def _lose_patience(self, number: int, _: object) -> None:
        # A second Ctrl-C kills the children at once. A second SIGTERM doesn't, since make and `timeout` send two.
        self._hurry = number == signal.SIGINT

    def _record(self) -> None:
        if self._folder:
            living = {}
            for child in self._children:
                with contextlib.suppress(psutil.NoSuchProcess):  # a Mac tells nothing of a child that has just ended
                    if child.pid:
                        living[child.name] = {"pid": child.pid, "started": psutil.Process(child.pid).create_time()}
            draft = self._folder / "processes.draft"
            with contextlib.suppress(OSError):  # a full disk mustn't stop the supervisor
                draft.write_text(json.dumps(living))
                draft.replace(self._folder / "processes.json")

    def _clear_survivors(self) -> None:
        if not self._folder:
            return
        try:
            recorded = json.loads((self._folder / "processes.json").read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut leaves the file empty, and no survivor
            return
        survivors = []
        for entry in recorded.values():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(entry["pid"])
                if abs(process.create_time() - entry["started"]) < 1:  # or else the pid has been reused
                    survivors += [process, *process.children(recursive=True)]
        for process in survivors:
            with contextlib.suppress(psutil.Error):
                process.kill()
        deadline = time.monotonic() + self._grace_secs
        while any(map(is_alive, survivors)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _log(self, child: Child) -> Path | None:
        return self._folder / f"{child.name}.log" if self._folder else None

    def _log_tail(self, child: Child) -> str:
        if not (log := self._log(child)):
            return ""
        lines = log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        return "\n".join([f" The end of {log}:", *lines])

    def _rotate_log(self, child: Child) -> None:
        # The log is copied and then emptied. If it were renamed, the child would go on writing to the old file.
        with contextlib.suppress(OSError):
            if (log := self._log(child)) and log.stat().st_size > MAX_LOG_BYTES:
                shutil.copyfile(log, f"{log}.1")
                os.truncate(log, 0)


def is_alive(process: psutil.Process) -> bool:
    try:
        # Linux calls it a zombie once its first thread has ended, while the others may still hold its sockets.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
