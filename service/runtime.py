"""Everything that a process shares between its requests or jobs. Making one opens nothing, so it may be forked."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from service.catalog import Catalog
from service.foundation.doorbell import Doorbell
from service.foundation.settings import Settings

Part = TypeVar("Part")


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.doorbell = Doorbell(settings.broker)
        self.catalog = Catalog(settings.catalog, self.doorbell)
        self.started = time.monotonic()
        self._parts: dict[Callable[[Runtime], Any], Any] = {}
        self._making = threading.RLock()

    def __reduce__(self) -> tuple[type["Runtime"], tuple[Settings]]:
        """A spawned process gets the settings, and makes the rest for itself."""
        return Runtime, (self.settings,)

    def part(self, make: Callable[["Runtime"], Part]) -> Part:
        """What `make` returns, made once. This is how a higher layer keeps a cache or a model for the process."""
        with self._making:
            if make not in self._parts:
                self._parts[make] = make(self)
            return cast(Part, self._parts[make])
