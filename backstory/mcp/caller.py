"""On whose behalf a tool runs. Each transport has its own way of knowing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import Context

from backstory.client import Client

# An agent is waiting, and over HTTP so is one of the server's threads. A job that takes longer still runs.
JOB_SECONDS = 5


@dataclass(frozen=True)
class Caller:
    client: Client
    # The project that the agent works in, if the transport can tell.
    project: Callable[[], str | None]
    # Over HTTP there is none, and the server's own folder is no business of the caller's.
    folder: Path | None = None


Identify = Callable[[Context[Any, Any]], Caller]
