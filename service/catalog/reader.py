"""One connection for a request's many reads, since each checkout costs a round trip."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from service.catalog.connections import Catalog
from service.catalog.db import Db
from service.foundation.slots import standing_aside


class Reader(ExitStack):
    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        self._catalog = catalog
        self._db: Db | None = None

    @property
    def db(self) -> Db:
        if self._db is None:
            self._db = self.enter_context(self._catalog.reading())
        return self._db

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a block that may take seconds, in which other requests get the connection and the slot."""
        self.close()
        self._db = None
        with standing_aside():
            yield
