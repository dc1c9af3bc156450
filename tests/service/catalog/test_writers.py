"""Each table is written in one place, so that its rules can be read in one place."""

import re
from pathlib import Path

import service

SERVICE = Path(service.__file__).parent
TABLES = re.findall(r"^CREATE TABLE (\w+)", (SERVICE / "catalog/schema.sql").read_text(), re.MULTILINE)
BY_POSTGRES = ("catalog", "vector_totals")  # by a migration, and by triggers
# These change in too many ways for one module, so a package owns each.
PACKAGES = {
    **dict.fromkeys(("memories", "supports", "statements", "unlearned"), "memories"),
    **dict.fromkeys(("events", "sources", "batches"), "sessions"),
    "jobs": "jobs",
    "maintenance_runs": "maintenance",
    "archive_objects": "archive",
}


def writers_of(table):
    # The last form is a table that is named beside its columns, to be copied into in a loop.
    writes = re.compile(
        rf'(?:INSERT INTO|UPDATE|DELETE FROM)\s+{table}\b|\.copy\(\s*"{table}"|\("{table}", _\w+COLUMNS'
    )
    modules = [path for path in SERVICE.rglob("*.py") if writes.search(path.read_text())]
    return sorted(str(path.relative_to(SERVICE)) for path in modules)


def test_each_table_has_one_writer():
    writers = {table: writers_of(table) for table in TABLES if table not in BY_POSTGRES}
    assert {table: modules for table, modules in writers.items() if table not in PACKAGES and len(modules) != 1} == {}
    assert {table: {Path(module).parts[0] for module in writers[table]} for table in PACKAGES} == {
        table: {package} for table, package in PACKAGES.items()
    }
