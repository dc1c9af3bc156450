"""The catalog: Backstory's Postgres database."""

from service.catalog.connections import Catalog
from service.catalog.db import Db, Row

__all__ = ["Catalog", "Db", "Row"]
