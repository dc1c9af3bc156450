"""Starts today's `backstory up` on a copy of each home that a release wrote, and kills it while it upgrades that.

UPGRADE_KILLS says how often, and UPGRADE_SEED picks the moments.
"""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import psycopg
import pytest

from tests.support.caller import Caller
from tests.support.deployment import Deployment

HOMES = Path(__file__).with_name("homes")
WRITTEN_IN = "/home/ana"
KILLS, SEED = int(os.environ.get("UPGRADE_KILLS", 2)), os.environ.get("UPGRADE_SEED", "1")

_IS_MIGRATING = """
SELECT count(*) > 0 FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_JOBS_ENDED = "SELECT count(*) FROM jobs WHERE finished_at IS NOT NULL"


class OldHome(Deployment):
    """`answers` holds what the release answered, and `people` a caller for each token that it gave out."""

    def __init__(self, stack, original):
        super().__init__(stack, "local")
        self.answers = json.loads((original / "answers.json").read_text())
        self.transcripts = shutil.copytree(original / "transcripts", self.user_home / "transcripts")
        shutil.copytree(original / "home", self.home, dirs_exist_ok=True)
        self._point_client_state_here()
        restore = [self.programs / "pg_restore", "--exit-on-error", "--dbname", self.catalog_url]
        subprocess.run([*restore, original / "catalog.dump"], check=True)
        self.people = self.people_at(self.url)

    def people_at(self, url):
        people = {
            name: Caller(url, person["token"], person["grant"]["corpus"], person["grant"]["principal"])
            for name, person in self.answers["people"].items()
        }
        self._callers += people.values()
        return people

    def up(self):
        process = self.start("up")
        self.wait_for(process, lambda: "Backstory is ready" in process.log.read_text())
        self.people["ana"].settle()

    def kill_upgrade(self, rng, *, migrating):
        """Within the migration, or else a few jobs into what follows: the work that was queued, and the rebuild."""
        with psycopg.connect(self.catalog_url, autocommit=True) as catalog:

            def ask(query):
                return catalog.execute(query).fetchone()[0]

            enough, process = ask(_JOBS_ENDED) + rng.randint(1, 12), self.start("up")
            # Once nothing is left to do, no more jobs end.
            deadline = time.monotonic() + 20
            while not (ask(_IS_MIGRATING) if migrating else ask(_JOBS_ENDED) >= enough) and time.monotonic() < deadline:
                assert process.poll() is None, process.log.read_text()
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.02))
            self.kill(process)
            print(f"Killed at schema {ask('TABLE backstory_version')}, with {ask(_JOBS_ENDED)} jobs ended.")

    def _point_client_state_here(self):
        """The notes name transcripts by their paths, which an upgrade leaves alone but this copy has changed."""
        for request in self.home.glob("capture/queue-*/*.json"):
            request.write_text(request.read_text().replace(WRITTEN_IN, str(self.user_home)))
        (ledger,) = self.home.glob("capture/sent-*.sqlite")
        with contextlib.closing(sqlite3.connect(ledger)) as database, database:
            for table in ("files", "sessions"):
                statement = f"UPDATE {table} SET path = CAST(replace(path, ?, ?) AS BLOB)"
                database.execute(statement, [WRITTEN_IN, str(self.user_home)])


@pytest.fixture(scope="module", params=sorted(path.name for path in HOMES.iterdir() if path.is_dir()))
def old_home(stack, request):
    """It is running, and has caught up with the work that was left. A module's tests share it."""
    with contextlib.closing(OldHome(stack, HOMES / request.param)) as home:
        rng = random.Random(SEED)
        for kill in range(KILLS):
            home.kill_upgrade(rng, migrating=kill == 0)
        home.up()
        yield home
