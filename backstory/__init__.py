"""Durable memory for AI agents: the part that runs beside an agent."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backstory.client import AsyncClient, Client
    from backstory.errors import BackstoryError, JobFailed, JobPending, Refused, Unreachable
    from backstory.hooks.lifecycle import handle

__all__ = ["AsyncClient", "BackstoryError", "Client", "JobFailed", "JobPending", "Refused", "Unreachable", "handle"]

# Resolved on first use: hooks run on every turn of an agent, and importing httpx would double their time.
_MODULES = dict.fromkeys(__all__, "errors") | {"AsyncClient": "client", "Client": "client", "handle": "hooks.lifecycle"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'backstory' has no attribute {name!r}")
    return getattr(import_module(f"backstory.{_MODULES[name]}"), name)
