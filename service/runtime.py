"""Everything that a process shares between its requests or jobs. Making one opens nothing, so it may be forked."""

import time

from service.catalog import Catalog
from service.index.embedders import Embedders
from service.jobs.doorbell import Doorbell
from service.process_local import ProcessLocal
from service.search.sketch.cache import SketchCache
from service.settings import Settings


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.catalog = Catalog(settings.catalog, Doorbell(settings.broker))
        self.embedders = Embedders(settings)
        self.sketches = ProcessLocal(lambda: SketchCache(self.catalog, settings.search_memory_mb * 10**6))
        self.started = time.monotonic()
