"""Durable memory for AI agents: the part that runs beside an agent."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backstory.client import Client
    from backstory.errors import BackstoryError, Refused, Unreachable

__all__ = ["BackstoryError", "Client", "Refused", "Unreachable"]

# Resolved on first use: hooks run on every turn of an agent, and importing httpx would double their time.
_MODULES = {"BackstoryError": "errors", "Client": "client", "Refused": "errors", "Unreachable": "errors"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'backstory' has no attribute {name!r}")
    return getattr(import_module(f"backstory.{_MODULES[name]}"), name)
