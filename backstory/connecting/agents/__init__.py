"""One module for each agent, named as `backstory connect` calls it. A new agent needs only its own file here."""

from importlib import import_module

from backstory.connecting.agent import Agent
from backstory.errors import BackstoryError


def all_agents() -> list[Agent]:
    from pkgutil import iter_modules  # here, because a hook needs only its own agent

    return [agent_named(module.name) for module in iter_modules(__path__)]


def agent_named(name: str) -> Agent:
    try:
        module = import_module(f"{__name__}.{name}")
    except ModuleNotFoundError:
        raise BackstoryError(f"there is no agent called {name}") from None
    return next(kind for kind in Agent.__subclasses__() if kind.__module__ == module.__name__)()
