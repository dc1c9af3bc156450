"""What goes wrong. Nothing here restarts anything: that is left to `backstory up`."""

import contextlib
import signal
import time

import psutil
import psycopg
import redis

from service.foundation.doorbell import Doorbell
from service.jobs.queues import Kind, Queue
from tests.chaos.processes import descendants, frozen, send
from tests.chaos.remotes import AILMENTS
from tests.support.waiting import wait_until
from workers.supervisor import is_alive

AIM_SECS = 0.5
RETURN_SECS = 60

# Setting one of these sequences to 0 makes the next statement that it watches hang, with its locks held.
HANGS = """
CREATE SEQUENCE hang_flush MINVALUE 0 START 2;
CREATE SEQUENCE hang_batch MINVALUE 0 START 2;
CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF nextval(TG_ARGV[0]) = 1 THEN PERFORM pg_sleep(3600); END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER hang AFTER INSERT ON working_memories EXECUTE FUNCTION hang('hang_flush');
CREATE TRIGGER hang AFTER UPDATE OF chunked ON batches EXECUTE FUNCTION hang('hang_batch');
"""
_HANGING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query NOT ILIKE 'commit'"


class Faults:
    """A fault that lasts returns a context manager, and holds until that exits. The others are over at once."""

    def __init__(self, stack, remotes, rng):
        self._stack, self._remotes, self._rng = stack, remotes, rng

    def kill_worker(self):
        self._kill(self._children(f"worker-{self._busy_queue()}"))

    def kill_pool(self):
        self._kill_all(f"worker-{self._busy_queue()}")

    @contextlib.contextmanager
    def hang_job(self):
        """It lasts until the job's deadline, when its worker must end it."""
        sequence = self._rng.choice(["hang_flush", "hang_batch"])
        self._sql(f"SELECT setval('{sequence}', 0)")
        try:
            yield
        finally:
            self._sql(f"SELECT nextval('{sequence}')")  # in case no job came by
            wait_until(lambda: not self._sql(_HANGING), RETURN_SECS, 0.5)

    def kill_api_process(self):
        self._kill([self._rng.choice(self._children("api"))])

    def kill_api(self):
        self._kill_all("api")

    def kill_beat(self):
        self._kill_all("beat")

    def crash_postgres(self):
        self._busy_queue()
        self._kill_all("postgres")

    def crash_postgres_backend(self):
        """Postgres then ends all the others, and replays its log."""
        self._busy_queue()
        with contextlib.suppress(psycopg.OperationalError), self._connection() as connection:
            self._kill([psutil.Process(connection.info.backend_pid)])

    def freeze_postgres(self):
        self._busy_queue()
        return frozen(self._process("postgres"))

    @contextlib.contextmanager
    def make_postgres_read_only(self):
        self._sql("ALTER SYSTEM SET default_transaction_read_only = on")
        self._sql("SELECT pg_reload_conf()")
        try:
            yield
        finally:
            self._sql("ALTER SYSTEM RESET default_transaction_read_only")
            self._sql("SELECT pg_reload_conf()")

    def freeze_redis(self):
        return frozen(self._process("redis"))

    def restart_redis(self):
        self._kill_all("redis")

    def empty_redis(self):
        def flush():
            with contextlib.suppress(redis.RedisError), redis.Redis.from_url(url, socket_timeout=5) as broker:
                return broker.flushall()

        url = self._stack.broker_url.replace("redis+socket", "unix")
        wait_until(flush, RETURN_SECS, 0.2)

    def redeliver(self):
        """Whether the jobs are waiting, running or long over."""
        doorbell = Doorbell(self._stack.broker_url)
        for job_id, kind in 2 * self._sql("SELECT id, kind FROM jobs ORDER BY created_at DESC LIMIT 20"):
            doorbell.ring(Kind(kind).ring(job_id, bulk=False))

    def upset_provider(self):
        return self._remotes.ailing("provider", self._rng.choice(list(AILMENTS)))

    def upset_approver(self):
        return self._remotes.ailing("approver", self._rng.choice(list(AILMENTS)))

    def hurry_the_archive(self):
        """Not a fault: sessions are sealed after a quiet time that is longer than a campaign.

        An application's latest batch keeps its time, since a retry of it must date its messages as before.
        """
        self._sql("""UPDATE batches SET received_at = received_at - interval '1 hour' WHERE id IN (
                         SELECT id FROM batches WHERE NOT archived AND id NOT IN (
                             SELECT max(id) FROM batches WHERE namespace <> '' GROUP BY source_id
                         ) FOR UPDATE SKIP LOCKED)""")

    def _busy_queue(self):
        """Wait a moment for a job to be running, so that the fault finds it halfway."""
        running = "SELECT queue FROM jobs WHERE state = 'running' AND lease_until > now() + interval '9.8 s'"
        wanted, deadline = self._rng.choice(list(Queue)), time.monotonic() + AIM_SECS
        with contextlib.suppress(psycopg.OperationalError), self._connection() as connection:
            while time.monotonic() < deadline and (wanted,) not in connection.execute(running).fetchall():
                time.sleep(0.005)
        return wanted

    def _kill_all(self, name):
        process = self._process(name)
        self._kill([process, *descendants(process)])

    def _kill(self, processes):
        send(processes, signal.SIGKILL)

    def _children(self, name):
        return wait_until(lambda: descendants(self._process(name)), RETURN_SECS)

    def _process(self, name):
        """If an earlier fault ended it, wait for its successor: killing the dead would not count."""

        def alive():
            with contextlib.suppress(psutil.NoSuchProcess):
                return (pid := self._stack.pid(name)) and is_alive(process := psutil.Process(pid)) and process

        return wait_until(alive, RETURN_SECS)

    def _connection(self):
        def connect():
            with contextlib.suppress(psycopg.OperationalError):
                writable = "-c default_transaction_read_only=off"
                return psycopg.connect(self._stack.catalog_url, autocommit=True, options=writable)

        return wait_until(connect, RETURN_SECS, 0.1)

    def _sql(self, statement):
        def run():
            with contextlib.suppress(psycopg.OperationalError), self._connection() as connection:
                cursor = connection.execute(statement)
                return [cursor.fetchall() if cursor.description else []]

        return wait_until(run, RETURN_SECS)[0]


KINDS = (
    Faults.kill_worker,
    Faults.kill_worker,
    Faults.kill_pool,
    Faults.kill_pool,
    Faults.hang_job,
    Faults.kill_api_process,
    Faults.kill_api,
    Faults.kill_beat,
    Faults.crash_postgres,
    Faults.crash_postgres_backend,
    Faults.freeze_postgres,
    Faults.make_postgres_read_only,
    Faults.freeze_redis,
    Faults.restart_redis,
    Faults.empty_redis,
    Faults.redeliver,
    Faults.upset_provider,
    Faults.upset_approver,
)
