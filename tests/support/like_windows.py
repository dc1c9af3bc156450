"""Copied to `sitecustomize.py`, this takes away from Backstory's own modules what Windows does not have.

They are told that the platform is Windows. Other libraries go on seeing the real one, since they do call its kernel.
"""

import builtins
import os
import subprocess
import sys

MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty"}
FUNCTIONS = {"fork", "getegid", "geteuid", "getgid", "getuid", "killpg", "lockf", "nice", "setsid", "uname", "chown"}
FLAGS = {"CREATE_NO_WINDOW": 0x8000000, "CREATE_NEW_PROCESS_GROUP": 0x200, "BELOW_NORMAL_PRIORITY_CLASS": 0x4000}


class Changed:
    """A module with some names added, and some taken away."""

    def __init__(self, module, without=(), **added):
        vars(self).update(added, _module=module, _without=without)

    def __getattr__(self, name):
        if name in self._without:
            raise AttributeError(f"Windows has no {self._module.__name__}.{name}")
        return getattr(self._module, name)


def start_process(command, *, creationflags=0, start_new_session=False, **options):
    assert not options.keys() & {"pass_fds", "preexec_fn", "process_group", "user", "group", "umask"}
    return subprocess.Popen(command, start_new_session=bool(creationflags), **options)


STAND_INS = {
    "os": Changed(os, FUNCTIONS),
    "sys": Changed(sys, platform="win32"),
    "subprocess": Changed(subprocess, Popen=start_process, **FLAGS),
}
real_import = builtins.__import__


def import_as_on_windows(name, globals=None, *rest, **named):
    if ((globals or {}).get("__package__") or "").startswith("backstory"):
        if name in MODULES:
            raise ModuleNotFoundError(f"Windows has no {name}")
        if name in STAND_INS:
            return STAND_INS[name]
    return real_import(name, globals, *rest, **named)


builtins.__import__ = import_as_on_windows
