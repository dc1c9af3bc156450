"""Postgres, pgvector and Redis, installed from conda-forge on first use."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workers.processes import call_in_child
from workers.spawning import afresh
from workers.supervisor import StartError

CHANNEL = "conda-forge"
SPECS = ("pgvector >=0.8,<1", "redis-server >=7,<9")


def ensure_programs(prefix: Path, postgres_major: int, report: Callable[[str], object]) -> Path:
    """Return the folder of the programs, installing them under `prefix` if need be."""
    specs = [f"postgresql {postgres_major}.*", *SPECS]
    # Installed files have their own path written into them, so a home that was moved needs them again.
    receipt, wanted = prefix / "installed.txt", "\n".join([str(prefix), *specs])
    if not (receipt.exists() and receipt.read_text() == wanted):
        report(f"Installing Postgres {postgres_major}, pgvector and Redis from {CHANNEL} into {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        if not call_in_child(afresh(partial(_install, specs, prefix))):
            raise StartError(
                f"Couldn't install the servers from {CHANNEL}. "
                "Try again, or name your own in BACKSTORY_CATALOG and BACKSTORY_BROKER."
            )
        receipt.write_text(wanted)
    return prefix / "bin"


def _install(specs: list[str], prefix: Path) -> None:
    import rattler

    async def solve_and_link() -> None:
        gateway = rattler.Gateway(show_progress=True)
        records = await rattler.solve([CHANNEL], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix)  # through the user's package cache, which every home shares

    os.umask(0o022)  # Postgres may run as another user
    try:
        asyncio.run(solve_and_link())
    except Exception as error:  # rattler's errors have no common base
        print(error, file=sys.stderr)
        sys.exit(1)
