"""The commands that talk to a server over HTTP. Python's start and end take most of their time, so both are trimmed."""

import atexit
import gc
import sys

# httpx imports its own command line if it can, and with it rich and pygments.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
# Collecting every module's objects just before the process ends gains nothing.
atexit.register(gc.freeze)
