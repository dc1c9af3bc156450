"""Forked children that never outlive their parent."""

import ctypes
import logging
import os
import pwd
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

PR_SET_PDEATHSIG = 1
M_ARENA_MAX = -8
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

log = logging.getLogger(__name__)


def fork(
    target: Callable[[], object],
    *,
    output: Path | None = None,
    user: pwd.struct_passwd | None = None,
    orphan_signal: signal.Signals = signal.SIGKILL,
    note_pid: Callable[[int], object] = lambda _: None,
) -> int:
    """Run `target` in a child that shares our imported modules, and return its pid.

    The child leads a session of its own, so Ctrl-C reaches only the parent, which stops things in the right order.
    `note_pid` is called before a stop signal can interrupt the parent, which would then not know whom to stop.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    parent = os.getpid()
    # Until the child has dropped our handlers, a signal would unwind the parent's code inside it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    if pid := os.fork():
        note_pid(pid)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return pid
    status = 1
    try:
        os.setsid()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _redirect(output)
        if user:
            _become(user)
        die_with(parent, orphan_signal)  # after the change of user, which would clear it
        target()
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(bool(stop.code))
    except BaseException:
        log.exception("The process failed")
    finally:
        os._exit(status)


def call_in_child(target: Callable[[], object], *, user: pwd.struct_passwd | None = None) -> bool:
    """Run `target` to its end and say whether it succeeded. Its threads and memory stay out of this process."""
    pid = fork(target, user=user)
    try:
        return os.waitpid(pid, 0)[1] == 0
    except KeyboardInterrupt:
        kill_session(pid)
        os.waitpid(pid, 0)
        raise


def execute(program: Path, *arguments: str | Path) -> NoReturn:
    """Become a server program. It gets none of our credentials, and no locale that the machine may lack."""
    os.chdir("/")
    os.execve(program, (program, *arguments), {"LC_ALL": "C", "PATH": os.defpath})


def die_with(parent: int, number: signal.Signals = signal.SIGKILL) -> None:
    """Have Linux signal this process when its parent ends. Elsewhere, the next supervisor clears up."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(number))
    if os.getppid() != parent:
        os._exit(1)


def kill_session(leader: int) -> None:
    """Kill a child of `fork` and whatever it started."""
    for kill in (os.killpg, os.kill):  # a child that has only just been forked leads no group yet
        try:
            return kill(leader, signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            continue
    return None


def _redirect(output: Path | None) -> None:
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if output:
        with output.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)


def _become(user: pwd.struct_passwd) -> None:
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)


def share_heaps() -> None:
    """Limit glibc to two heaps. It would give each busy thread its own, and a heap seldom shrinks."""
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(M_ARENA_MAX, 2)


def release_free_memory() -> None:
    """Hand freed pages back before forking. Each child would otherwise copy them as it reused them."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        trim(0)


def lower_priority(niceness: int) -> None:
    """For this process and those that it starts."""
    os.nice(niceness)
    # Linux may divide the processor among sessions first, and then a niceness counts only within its own session.
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))
