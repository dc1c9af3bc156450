"""Connections to the catalog, and the one place where its outages become refusals."""

import re
import select
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool, PoolTimeout

from service.catalog import schema
from service.catalog.db import Connection, Db, Row
from service.foundation.doorbell import Doorbell
from service.foundation.errors import DependencyUnavailable
from service.foundation.process_local import ProcessLocal
from service.foundation.settings import PREFIX, SettingsError

MAX_CONNECTIONS = 8
WAIT_SECONDS = 3
# Status looks for jobs whose error starts with this.
REFUSING = "The catalog can't do this now"
NOT_ANSWERING = "The catalog (Postgres) is not answering."
_NO_ROOM = "The catalog (Postgres) is busy: it allows no more connections. If that lasts, raise its max_connections."
# A refused login comes with no error code, only these words.
_NO_ROOM_SAID = re.compile("too many (clients|connections)|remaining connection slots")

# Lost connections, read-only standbys, deadlocks, full disks, lock time-outs, shutdowns and I/O errors.
_PASSING_FAULTS = ("08", "25006", "40", "53", "55P03", "57", "58")

_SESSION_SETTINGS = """
SET timezone = 'UTC';
SET jit = off;
-- Every statement has an index. Without this, a plan made while a table was empty goes on scanning it as it grows.
SET enable_seqscan = off;
-- A frozen worker must not keep its locks from the one that takes its job over.
SET idle_in_transaction_session_timeout = '5min';
"""

_SETTINGS_IF_ALLOWED = (
    # Otherwise a statement, and its locks, outlive the process that hung in it. Postgres on Windows lacks this.
    "SET client_connection_check_interval = '1s'",
    # The details of an error quote what users stored. Changing what is logged takes a privilege.
    "SET log_error_verbosity = terse",
    "SET log_min_error_statement = panic",
)


class Catalog:
    def __init__(self, url: str, doorbell: Doorbell) -> None:
        self._url = url
        self._doorbell = doorbell
        self._prepared = False
        self._connections = ProcessLocal(self._open_connection_pool)

    def prepare(self) -> None:
        """Check the database and bring its schema up to date, leaving no connection open."""
        try:
            conninfo_to_dict(self._url)
        except psycopg.ProgrammingError:
            raise SettingsError(f"{PREFIX}CATALOG is not a valid postgresql:// URL.") from None
        with _outages_refused(), self._connect() as connection:
            schema.prepare(connection)
        self._prepared = True

    def check(self) -> None:
        """Raises DependencyUnavailable unless Postgres answers."""
        with self.reading() as db:
            db.execute("SELECT")

    def reading(self) -> AbstractContextManager[Db]:
        """Each statement is a transaction of its own."""
        return self._borrowed(autocommit=True)

    def writing(self) -> AbstractContextManager[Db]:
        """One transaction, committed if the block ends normally."""
        return self._borrowed(autocommit=False)

    @contextmanager
    def unpooled(self) -> Iterator[Db]:
        """Like `reading`, on a connection that closes with the block."""
        with _outages_refused(), self._connect() as connection:
            yield Db(connection, self._doorbell)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[Db | None]:
        """Hold a named lock for the block, or yield None if it is taken.

        The lock lives on a connection of its own, so a process that is killed leaves none behind.
        """
        with self.unpooled() as db:
            taken = db.value("SELECT pg_try_advisory_lock(hashtextextended(%(name)s, 0))", name=name)
            try:
                yield db if taken else None
            finally:
                # Closing frees the lock too, but only a moment later, when the next job may have found it taken.
                with suppress(psycopg.Error):
                    db.execute("SELECT pg_advisory_unlock_all()")

    @cached_property
    def identity(self) -> Row:
        """This database's `id`, and the `secret` that signs its cursors."""
        with self.reading() as db:
            return db.one("SELECT id::text, secret::text FROM catalog")

    @contextmanager
    def _borrowed(self, *, autocommit: bool) -> Iterator[Db]:
        if not self._prepared:
            self._prepare_late()
        with _outages_refused(), self._crowding_refused(), self._connections.get().connection() as connection:
            connection.autocommit = autocommit
            db = Db(connection, self._doorbell)
            yield db
            db.commit()

    @contextmanager
    def _crowding_refused(self) -> Iterator[None]:
        """The wait for a connection runs out in the same way whether Postgres is away or all of ours are in use."""
        try:
            yield
        except PoolTimeout:
            self._connect().close()  # raises if Postgres is the cause
            raise DependencyUnavailable(
                f"Backstory is busy: this process's {MAX_CONNECTIONS} connections to Postgres are all in use. "
                "Try again; if it lasts, raise BACKSTORY_API_WORKERS."
            ) from None

    def _prepare_late(self) -> None:
        """Postgres was away when this process started."""
        try:
            self.prepare()
        except SettingsError as error:
            raise DependencyUnavailable(str(error)) from None

    def _connect(self) -> Connection:
        return psycopg.connect(
            self._url, autocommit=True, row_factory=dict_row, connect_timeout=WAIT_SECONDS, client_encoding="UTF8"
        )

    def _open_connection_pool(self) -> ConnectionPool[Connection]:
        def configure(connection: Connection) -> None:
            connection.execute(_SESSION_SETTINGS)
            for setting in _SETTINGS_IF_ALLOWED:
                with suppress(psycopg.errors.InvalidParameterValue, psycopg.errors.InsufficientPrivilege):
                    connection.execute(setting)

        def check(connection: Connection) -> None:
            try:
                _ping(connection)
            except psycopg.Error:
                # Postgres restarted or froze, so the other connections are dead too. Dropping them all now saves
                # the pause that would follow the discovery of each.
                connections.drain()
                raise

        connections: ConnectionPool[Connection] = ConnectionPool(
            self._url,
            kwargs={
                "autocommit": True,
                "row_factory": dict_row,
                "connect_timeout": WAIT_SECONDS,
                "client_encoding": "UTF8",
                "application_name": "backstory",
            },
            min_size=1,
            max_size=MAX_CONNECTIONS,
            timeout=WAIT_SECONDS,
            # Reconnecting is given up quickly, and starts again with the next request. Otherwise the pauses between
            # tries would grow, and requests would go on failing after Postgres was back.
            reconnect_timeout=1,
            num_workers=1,
            configure=configure,
            check=check,
            open=True,
        )
        return connections


def _ping(connection: Connection) -> None:
    """psycopg's own check would wait for a frozen Postgres for ever."""
    link, answer = connection.pgconn, select.poll()
    link.send_query(b"")
    answer.register(link.socket, select.POLLIN)
    results = list(iter(link.get_result, None)) if answer.poll(WAIT_SECONDS * 1000) else []
    if [result.status for result in results] != [ExecStatus.EMPTY_QUERY]:
        connection.close()
        raise psycopg.OperationalError


@contextmanager
def _outages_refused() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate is None and isinstance(error, psycopg.OperationalError):
            raise DependencyUnavailable(_NO_ROOM if _NO_ROOM_SAID.search(str(error)) else NOT_ANSWERING) from error
        if error.sqlstate and error.sqlstate.startswith(_PASSING_FAULTS):
            raise DependencyUnavailable(f"{REFUSING} ({type(error).__name__}).") from error
        raise
