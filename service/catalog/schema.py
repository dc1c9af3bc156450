"""Checks a database, and migrates it. `schema.sql` shows the result, and says how to add a migration."""

from pathlib import Path

import psycopg

from service.catalog.db import Connection, Row
from service.foundation.errors import DependencyUnavailable
from service.foundation.settings import PREFIX, SettingsError

MIGRATIONS = Path(__file__).with_name("migrations") / "versions"
# A migration that waits for a table makes every later query of that table wait too, so it gives up, to be tried again.
LOCK_TIMEOUT = "30s"
OLDEST_POSTGRES = 16
OLDEST_PGVECTOR = (0, 8)

_FACTS = """
SELECT current_setting('server_version_num')::int / 10000 AS postgres, current_setting('server_encoding') AS encoding,
       (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS pgvector,
       to_regclass('backstory_version') IS NOT NULL AS has_schema
"""

_CREATE_VERSION_TABLE = """
CREATE TABLE IF NOT EXISTS backstory_version (version_num varchar(32) CONSTRAINT backstory_version_pkc PRIMARY KEY)
"""

_OLDEST_LOCK_HOLDER = """
SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pg_class ON pg_class.oid = relation
WHERE datname = current_database() AND granted AND relnamespace = current_schema()::regnamespace
ORDER BY xact_start LIMIT 1
"""


def prepare(connection: Connection) -> None:
    (facts,) = connection.execute(_FACTS).fetchall()
    if fault := _fault(facts):
        raise SettingsError(f"{PREFIX}CATALOG: {fault}")
    if not facts["has_schema"] or _pending_migrations(connection):
        _migrate(connection)


def _fault(facts: Row) -> str | None:
    if facts["postgres"] < OLDEST_POSTGRES:
        return f"Postgres {facts['postgres']} is too old; {OLDEST_POSTGRES} or later is needed."
    if facts["encoding"] != "UTF8":
        return f"the database's encoding is {facts['encoding']}; create it with ENCODING 'UTF8'."
    if facts["pgvector"] is None:
        return "the database lacks the vector extension; have a superuser run CREATE EXTENSION vector."
    if tuple(map(int, facts["pgvector"].split(".")[:2])) < OLDEST_PGVECTOR:
        return f"the vector extension is {facts['pgvector']}; 0.8 or later is needed."
    return None


def _pending_migrations(connection: Connection) -> list[Path]:
    migrations = sorted(MIGRATIONS.glob("*.sql"))
    row = connection.execute("TABLE backstory_version").fetchone()
    if row is None:
        return migrations
    current, oldest, newest = row["version_num"], _number(migrations[0]), _number(migrations[-1])
    if current > newest:
        raise SettingsError(f"{PREFIX}CATALOG: its schema ({current}) is newer than this Backstory; upgrade Backstory.")
    if current < oldest:
        raise SettingsError(
            f"{PREFIX}CATALOG: its schema ({current}) is older than the first release's ({oldest}); "
            "run `backstory migrate` with Backstory 0.1.0 (commit d28aa50), and then start this version."
        )
    return [migration for migration in migrations if _number(migration) > current]


def _number(migration: Path) -> str:
    return migration.name.partition("_")[0]


def _migrate(connection: Connection) -> None:
    """Run every pending migration in one transaction, so that a failure leaves the database as it was."""
    try:
        with connection.transaction():
            # Of several processes that start at once, one migrates; the rest wait, then find nothing to do.
            connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('migrations', 0))")
            connection.execute("SELECT set_config('lock_timeout', %s, true)", [LOCK_TIMEOUT])
            connection.execute(_CREATE_VERSION_TABLE)
            for migration in _pending_migrations(connection):
                connection.execute(migration.read_bytes())
                connection.execute("DELETE FROM backstory_version")
                connection.execute("INSERT INTO backstory_version VALUES (%s)", [_number(migration)])
    except psycopg.errors.LockNotAvailable:
        raise DependencyUnavailable(_describe_lock_wait(connection)) from None
    except psycopg.OperationalError:
        raise  # an outage, which a later try may get past
    except psycopg.DatabaseError as error:
        raise SettingsError(f"{PREFIX}CATALOG: migrating failed: {str(error).splitlines()[0]}") from None


def _describe_lock_wait(connection: Connection) -> str:
    holder = connection.execute(_OLDEST_LOCK_HOLDER).fetchone()
    which = f" (the oldest is Postgres process {holder['pid']})" if holder else ""
    return (
        f"A migration waited {LOCK_TIMEOUT} for a lock on a table that another transaction is using{which}, "
        "and changed nothing. End that transaction, or let it finish, as a backup will; then try again."
    )
