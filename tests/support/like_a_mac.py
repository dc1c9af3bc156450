"""Copied to `sitecustomize.py`, this makes every Python process take its platform for a Mac.

Each fork that goes on running Python is noted in the file that FORK_NOTES names, with what would make it unsafe there.
"""

import importlib.machinery
import json
import os
import sys
import threading
import types

# These use the kernel's own interfaces, so they have to see the real one first.
import ctypes  # isort: skip
import sysconfig  # isort: skip
import psutil  # noqa: F401  # isort: skip

# On a Mac these load Apple's frameworks. psycopg does it through Kerberos.
UNSAFE_TO_FORK = ("onnxruntime", "_scproxy", "psycopg")


class SystemProxies:
    """Provides the module through which urllib asks a Mac for its proxies."""

    def find_spec(self, name, path, target=None):
        return importlib.machinery.ModuleSpec(name, self) if name == "_scproxy" else None

    def create_module(self, spec):
        return types.ModuleType(spec.name)

    def exec_module(self, module):
        module._get_proxies = dict
        module._get_proxy_settings = lambda: {"exclude_simple": False, "exceptions": ()}


def note_fork():
    loaded = [name for name in UNSAFE_TO_FORK if name in sys.modules]
    note = {"by": sys._getframe(1).f_globals["__name__"], "loaded": loaded, "threads": threading.active_count()}
    with open(os.environ["FORK_NOTES"], "a") as notes:  # noqa: PTH123
        print(json.dumps(note), file=notes)


if sys.platform != "darwin":
    sysconfig.get_config_vars()
    ctypes.CDLL(None)
    sys.meta_path.append(SystemProxies())
    sys.platform = "darwin"
os.register_at_fork(before=note_fork)
