"""The catalog: Backstory's Postgres database."""

from service.catalog.connections import Catalog
from service.catalog.db import LARGEST_INTEGER, Db, Row

__all__ = ["LARGEST_INTEGER", "Catalog", "Db", "Row"]
