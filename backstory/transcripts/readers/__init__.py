"""One module for each format. Every `Reader` in here is found and used, so a new agent needs only its own file."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from backstory.transcripts.plain import Plain
from backstory.transcripts.records import Reader


def _all_readers() -> Iterator[type[Reader]]:
    for module in iter_modules(__path__, f"{__name__}."):
        members = vars(import_module(module.name)).values()
        classes = (each for each in members if isinstance(each, type) and each.__module__ == module.name)
        yield from (each for each in classes if issubclass(each, Reader))
    yield Plain  # It comes last, since several agents' files would pass for plain messages.


READERS = tuple(_all_readers())
