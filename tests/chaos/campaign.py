"""One seed's campaign, on a stack of its own. The seed fixes the faults and their order, but not the races."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
from psycopg.rows import dict_row

from tests.chaos.checker import Checker
from tests.chaos.clients.application import Application
from tests.chaos.clients.coder import Coder
from tests.chaos.clients.writer import Writer
from tests.chaos.faults import HANGS, KINDS, Faults
from tests.chaos.history import History
from tests.chaos.remotes import Remotes
from tests.support.stack import Stack
from tests.support.waiting import wait_until

CLIENTS = {"writer-1": Writer, "writer-2": Writer, "coder-1": Coder, "coder-2": Coder, "chat": Application}
# A flush then counts as hung after 6 s, and a batch after 12.
SETTINGS = {"BACKSTORY_API_WORKERS": 2, "BACKSTORY_DEADLINE_FACTOR": 0.1}
BETWEEN_FAULTS_SECS = (0.1, 1.0)
FAULT_LASTS_SECS = (0.5, 4.0)
# Faults that overlap leave the clients little room, so now and then there is a lull.
LULL_EVERY, WRITES_IN_A_LULL = 8, 80
DRAIN_SECS = 30
STUCK_SECS = 75

# As on a slow disk. Many more faults then land on a commit whose outcome nobody has heard yet. If every commit were
# slow, the clients would outrun the workers.
SLOW_COMMITS = """
CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_sleep(0.04) WHERE random() < 0.4; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER linger AFTER INSERT OR UPDATE OF result ON jobs
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger();
"""


class Campaign:
    def __init__(self, seed):
        self.seed = seed
        self.history = History()
        self.remotes = Remotes(self.history)
        self.stack = Stack()
        self.faults = []
        self.drain_secs = None

    def run(self, fault_count):
        self.stack.start(env=self.remotes.settings(self.stack.corpus) | SETTINGS)
        self.stack.sql(SLOW_COMMITS + HANGS)
        admin = self.stack.api()
        admin.get("/v2/index/generations").raise_for_status()
        admin.post("/v2/index/generations/g1/activate").raise_for_status()
        stop = threading.Event()
        with ThreadPoolExecutor(len(CLIENTS)) as threads:
            clients = [kind(self.stack, name, self.history, self._rng(name)) for name, kind in CLIENTS.items()]
            running = [threads.submit(client.run, stop) for client in clients]
            try:
                wait_until(self._has_something_to_lose, STUCK_SECS)
                self._strike(fault_count)
            finally:
                stop.set()
            last_fault = time.monotonic()
        for client in running:
            client.result()
        while not self._is_idle(admin):
            assert time.monotonic() < last_fault + STUCK_SECS, f"stuck: {admin.get('/v2/status').text}"
            time.sleep(0.25)
        self.drain_secs = time.monotonic() - last_fault
        return self

    @contextlib.contextmanager
    def checker(self, sabotage=None):
        """It sees the catalog as the statement `sabotage` would leave it."""
        with psycopg.connect(self.stack.catalog_url, row_factory=dict_row) as catalog:
            catalog.execute("SET timezone = 'UTC'; SET jit = off")
            if sabotage:
                catalog.execute(sabotage)
            yield Checker(self.stack, catalog, self.history, self.remotes.provider)
            catalog.rollback()

    def violations(self):
        with self.checker() as checker:
            return checker.violations()

    def close(self):
        self.stack.close()
        self.remotes.close()

    def _has_something_to_lose(self):
        return {"propose", "erase", "unshare", "add"} <= {write.kind for write in self.history.writes if write.answer}

    def _strike(self, count):
        """Faults that last overlap those that follow. The kinds are dealt like cards, so a long run has them all."""
        rng, faults = self._rng("order"), Faults(self.stack, self.remotes, self._rng("victims"))
        deck = []
        with ThreadPoolExecutor(count) as threads:
            lifting = []
            for _ in range(count):
                if self.faults and len(self.faults) % LULL_EVERY == 0:
                    self._lull(faults)
                time.sleep(rng.uniform(*BETWEEN_FAULTS_SECS))
                deck = deck or rng.sample(KINDS, len(KINDS))
                kind, seconds = deck.pop(), rng.uniform(*FAULT_LASTS_SECS)
                if len(self.faults) % 5 == 4:
                    faults.hurry_the_archive()
                if lasting := kind(faults):
                    (held := contextlib.ExitStack()).enter_context(lasting)
                    lifting.append(threads.submit(_lift, held, seconds))
                self.faults.append(kind.__name__)
        for lifted in lifting:
            lifted.result()

    def _lull(self, faults):
        """In the first, a job hangs. Among other faults it would seldom live to see its deadline."""
        enough = len(self.history.writes) + WRITES_IN_A_LULL
        with faults.hang_job() if len(self.faults) == LULL_EVERY else contextlib.nullcontext():
            wait_until(lambda: len(self.history.writes) >= enough, STUCK_SECS)

    def _is_idle(self, admin):
        unfinished = "SELECT id FROM jobs WHERE principal IS NOT NULL AND finished_at IS NULL"
        with contextlib.suppress(httpx.TransportError, psycopg.OperationalError):
            return not self.stack.sql(unfinished) and admin.get("/v2/status").json().get("pending") == 0

    def _rng(self, purpose):
        return random.Random(f"{self.seed} {purpose}")


def _lift(fault, seconds):
    with fault:
        time.sleep(seconds)
