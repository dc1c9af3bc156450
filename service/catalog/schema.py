"""Checks a database, and migrates it."""

from pathlib import Path

import psycopg

from service.catalog.db import Connection, Row
from service.foundation.settings import PREFIX, SettingsError

MIGRATIONS = Path(__file__).with_name("migrations")
OLDEST_POSTGRES = 16
OLDEST_PGVECTOR = (0, 8)

_FACTS = """
SELECT current_setting('server_version_num')::int / 10000 AS postgres, current_setting('server_encoding') AS encoding,
       (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS pgvector,
       to_regclass('backstory_version') IS NOT NULL AS has_schema
"""


def prepare(connection: Connection, url: str) -> None:
    (facts,) = connection.execute(_FACTS).fetchall()
    if fault := _fault(facts):
        raise SettingsError(f"{PREFIX}CATALOG: {fault}")
    revisions = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/*.py"))
    version = connection.execute("TABLE backstory_version").fetchone() if facts["has_schema"] else None
    current = version["version_num"] if version else None
    if current is not None and current not in revisions:
        raise SettingsError(f"{PREFIX}CATALOG: its schema ({current}) is newer than this Backstory; upgrade Backstory.")
    if current != revisions[-1]:
        _migrate(url)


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


def _migrate(url: str) -> None:
    # Imported here: SQLAlchemy costs every process a third of a second and 20 MB, and most starts need no migration.
    import sqlalchemy
    from alembic import command
    from alembic.config import Config

    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(url), poolclass=sqlalchemy.NullPool
    )
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with engine.begin() as connection:
            # Of several processes that start at once, one migrates; the rest wait, then find nothing to do.
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended('migrations', 0))")
            connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except sqlalchemy.exc.DBAPIError as error:
        if isinstance(error.orig, psycopg.OperationalError):
            raise error.orig from None
        raise SettingsError(f"{PREFIX}CATALOG: migrating failed: {str(error.orig).splitlines()[0]}") from None
