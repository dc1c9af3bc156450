"""Starts today's `backstory up` on a copy of each home that a release wrote."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from tests.support.caller import Caller
from tests.support.deployment import Deployment

HOMES = Path(__file__).with_name("homes")
WRITTEN_IN = "/home/ana"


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
        home.up()
        yield home
