"""The commands that talk to a server over HTTP."""

import sys

# httpx imports its own command line if it can, and with it rich and pygments: a third of a search's time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
