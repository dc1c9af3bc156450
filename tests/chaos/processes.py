"""Signals for the processes of a stack that a test started."""

import contextlib
import signal

import psutil


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def descendants(process):
    try:
        return process.children(recursive=True)
    except psutil.NoSuchProcess:
        return []


@contextlib.contextmanager
def frozen(process):
    """The parent stops first, so that it starts no child meanwhile."""
    send([process], signal.SIGSTOP)
    children = descendants(process)
    try:
        send(children, signal.SIGSTOP)
        yield
    finally:
        send([*children, process], signal.SIGCONT)
