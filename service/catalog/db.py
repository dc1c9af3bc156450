"""One connection, as the rest of the service sees it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from service.foundation.doorbell import Doorbell, Ring

LARGEST_INTEGER = 2**63 - 1

Row = dict[str, Any]
Connection = psycopg.Connection[Row]


class Db:
    """Runs statements whose `%(name)s` parameters are given as keywords."""

    def __init__(self, connection: Connection, doorbell: Doorbell) -> None:
        self.connection = connection
        self._doorbell = doorbell
        self._rings: list[Ring] = []

    def execute(self, statement: str, /, **params: Any) -> int:
        """Return the number of rows affected."""
        return self.connection.execute(statement, params).rowcount

    def rows(self, statement: str, /, **params: Any) -> list[Row]:
        return self.connection.execute(statement, params, binary=True).fetchall()

    def row(self, statement: str, /, **params: Any) -> Row | None:
        return self.connection.execute(statement, params, binary=True).fetchone()

    def one(self, statement: str, /, **params: Any) -> Row:
        """For a statement that always returns exactly one row."""
        (row,) = self.rows(statement, **params)
        return row

    def column(self, statement: str, /, **params: Any) -> list[Any]:
        cursor = self.connection.cursor(row_factory=tuple_row, binary=True)
        return [value for (value,) in cursor.execute(statement, params)]

    def value(self, statement: str, /, **params: Any) -> Any:
        """The first row's only value, or None."""
        return next(iter(self.column(statement, **params)), None)

    def stream(self, statement: str, /, **params: Any) -> Iterator[Row]:
        """Yield rows a page at a time, in flat memory. It needs a transaction, and ends with it."""
        with self.connection.cursor(name=f"stream_{id(params)}", binary=True) as cursor:
            cursor.itersize = 500
            yield from cursor.execute(statement, params)

    def copy(
        self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]], *, binary: bool = True
    ) -> None:
        """Insert many rows. `columns` maps each name to its Postgres type."""
        statement = f"COPY {table} ({', '.join(columns)}) FROM STDIN {'BINARY' if binary else ''}"
        with self.connection.cursor().copy(statement) as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)

    def lock(self, name: str, *, shared: bool = False) -> None:
        """Wait for a named lock, and hold it until the transaction ends."""
        take = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self.execute(f"SELECT {take}(hashtextextended(%(name)s, 0))", name=name)

    def ring_after_commit(self, ring: Ring) -> None:
        self._rings.append(ring)

    def commit(self) -> None:
        self.connection.commit()
        rings, self._rings = self._rings, []
        for ring in rings:
            self._doorbell.ring(ring)
