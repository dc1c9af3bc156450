import difflib
import re
import shutil
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner
from psycopg.rows import dict_row

from backstory.cli import cli
from service.catalog import schema
from service.foundation.settings import SettingsError
from tests.support.schemas import structure

DECLARED_SCHEMA = Path(schema.__file__).with_suffix(".sql")


def migrate(url):
    with psycopg.connect(url, autocommit=True, row_factory=dict_row) as connection:
        schema.prepare(connection)


@pytest.fixture
def later_migrations(deployment, tmp_path, monkeypatch):
    """Migrates the deployment's database, and gives a folder in which to put further migrations."""
    monkeypatch.setattr(schema, "MIGRATIONS", shutil.copytree(schema.MIGRATIONS, tmp_path / "versions"))
    migrate(deployment.catalog_url)
    return schema.MIGRATIONS


def test_schema_sql_shows_what_the_migrations_make(deployment):
    declared = deployment.new_database()
    with psycopg.connect(declared) as connection:
        connection.execute(DECLARED_SCHEMA.read_bytes())

    migrate(deployment.catalog_url)

    difference = difflib.unified_diff(
        structure(declared), structure(deployment.catalog_url), "schema.sql", "the migrations", n=0, lineterm=""
    )
    if lines := [line for line in difference if not line.startswith("@@")]:
        pytest.fail("\n".join(lines), pytrace=False)


def test_migrations_are_plain_sql_with_a_number_each():
    names = sorted(path.name for path in schema.MIGRATIONS.iterdir() if path.is_file())

    assert [name for name in names if not re.fullmatch(r"\d{4}_\w+\.sql", name)] == []
    assert [int(name[:4]) for name in names] == list(range(2, 2 + len(names))), names


def test_new_migrations_run_once_and_in_order(deployment, later_migrations):
    (later_migrations / "9002_fill.sql").write_text("INSERT INTO notes VALUES ('100%');")
    (later_migrations / "9001_create.sql").write_text("CREATE TABLE notes (note text);")

    migrate(deployment.catalog_url)
    migrate(deployment.catalog_url)

    assert deployment.sql("SELECT * FROM notes, backstory_version") == [("100%", "9002")]


def test_a_migration_that_fails_leaves_the_database_as_it_was(deployment, later_migrations):
    (later_migrations / "9001_create.sql").write_text("CREATE TABLE notes (note text);")
    (later_migrations / "9002_fill.sql").write_text("INSERT INTO nowhere VALUES (1);")
    version = deployment.sql("TABLE backstory_version")

    with pytest.raises(SettingsError, match='migrating failed: relation "nowhere" does not exist'):
        migrate(deployment.catalog_url)

    assert deployment.sql("SELECT to_regclass('notes')") == [(None,)]
    assert deployment.sql("TABLE backstory_version") == version


def test_a_migration_gives_up_on_a_table_that_is_in_use(deployment, later_migrations, monkeypatch):
    (later_migrations / "9001_note.sql").write_text("ALTER TABLE sessions ADD note text;")
    monkeypatch.setattr(schema, "LOCK_TIMEOUT", "50ms")

    with psycopg.connect(deployment.catalog_url) as reader:
        reader.execute("TABLE sessions")
        monkeypatch.setenv("BACKSTORY_CATALOG", deployment.catalog_url)
        monkeypatch.setattr("backstory.cli.server.environment.become_server", lambda: None)
        refusal = CliRunner().invoke(cli, ["migrate"])
        assert refusal.exit_code == 1
        assert "waited 50ms for a lock" in refusal.output
        assert f"Postgres process {reader.info.backend_pid})" in refusal.output

    migrate(deployment.catalog_url)
    assert deployment.sql("TABLE backstory_version") == [("9001",)]


def test_a_schema_from_before_the_first_release_is_refused_with_the_way_forward(deployment):
    deployment.sql("CREATE TABLE backstory_version AS SELECT '0001' AS version_num")

    refusal = deployment.run("migrate")

    assert refusal.returncode == 1
    assert "its schema (0001) is older" in refusal.stderr
    assert "Backstory 0.1.0" in refusal.stderr
