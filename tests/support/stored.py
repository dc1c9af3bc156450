"""Looks at, and acts on, what a deployment has stored."""

import json

import zstandard
from click.testing import CliRunner
from psycopg import sql

from backstory.cli import cli
from service.archive.folder import SessionFolder
from service.archive.sealing import schedule_sealing
from service.foundation.settings import Settings
from service.runtime import Runtime
from tests.support.waiting import wait_until


def seal(servers):
    """Let a minute pass, do beat's chore, and wait for the worker."""
    servers.sql("UPDATE batches SET received_at = received_at - interval '1 minute' WHERE NOT archived")
    schedule_sealing(Runtime(Settings(catalog=servers.catalog_url, broker=servers.broker_url)))
    open_jobs = "SELECT 1 FROM jobs WHERE kind = 'maintenance.seal_sessions' AND finished_at IS NULL"
    wait_until(lambda: not servers.sql(open_jobs))


def objects_of(servers, uid):
    return SessionFolder.of(servers.objects, servers.corpus, uid).objects()


def archive(servers, *args, status=0):
    done = CliRunner().invoke(cli, ["archive", *args, "--json"], env=servers.environment(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def traces(servers, text):
    """The tables and files that hold the text."""
    found = []
    for (table,) in servers.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        query = sql.SQL("SELECT 1 FROM {} t WHERE t::text ILIKE %s LIMIT 1").format(sql.Identifier(table))
        found += [table] * len(servers.sql(query, [f"%{text}%"]))
    for path in filter(lambda path: path.is_file(), servers.folder.rglob("*")):
        with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            found += [path.suffix] * (text.encode() in file.read())
    return found
