"""Starts a role in a fresh interpreter, where a forked copy of its parent can't be trusted.

On a Mac, a process that has loaded Apple's frameworks may crash in a forked child. onnxruntime loads them, and so does
any look-up of the system's proxies. Elsewhere the roles are forked, and share one copy of the code and the model.
"""

import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from service.foundation.logs import configure_logging

# The path comes first, since the target's modules may be found only by it.
_PROGRAM = "import pickle, sys; sys.path = pickle.load(sys.stdin.buffer); pickle.load(sys.stdin.buffer)()"


def must_spawn() -> bool:
    """Whether forking is unsafe here. Celery's own choice for its pools counts too."""
    import billiard

    return sys.platform == "darwin" or billiard.get_start_method() != "fork"


def afresh(target: Callable[[], object]) -> Callable[[], object]:
    """What a process calls to run `target` as the rest of its life. `target` must survive pickling."""
    return partial(_become_fresh_interpreter, pickle.dumps(target)) if must_spawn() else target


def _become_fresh_interpreter(pickled_target: bytes) -> NoReturn:
    # Settings hold credentials. This file has no name, whereas anyone can read a process's arguments.
    with tempfile.TemporaryFile() as orders:
        pickle.dump(sys.path, orders)
        pickle.dump(partial(_run, pickled_target), orders)
        orders.seek(0)
        os.dup2(orders.fileno(), 0)
        os.execv(sys.executable, [sys.executable, "-P", "-c", _PROGRAM])


def _run(pickled_target: bytes) -> None:
    configure_logging()
    pickle.loads(pickled_target)()
