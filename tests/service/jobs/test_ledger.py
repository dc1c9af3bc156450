import signal
import time

import psycopg
import pytest

from service.foundation.settings import Settings
from service.grants import Grant
from service.jobs import runner, watchdog
from service.jobs.heartbeats import SILENT_SECONDS
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind, Queue
from service.jobs.runner import Wait, run_job
from service.jobs.sweep import sweep
from service.oversight.status import corpus_status
from service.runtime import Runtime
from tests.support.answers import contents, refusal

FLUSH = {"session_id": "s1", "project_id": "api", "episodes": [{"content": "Retry on 409."}]}


@pytest.fixture
def ledger(deployment):
    """A ledger with no workers, so that a test can be one."""

    class Ledger:
        runtime = Runtime(Settings(catalog=deployment.catalog_url))

        def add(self, **options):
            with self.runtime.catalog.writing() as db:
                return enqueue(db, deployment.corpus, Work(Kind.RESHELVE_SESSION, {"n": 1}, **options))

        def run(self, job_id, handler):
            deployment.sql("UPDATE jobs SET run_after = now()")
            return run_job(self.runtime, job_id, handler)

        def expire_leases(self):
            deployment.sql("UPDATE jobs SET lease_until = now() - interval '1 s'")
            sweep(self.runtime, Queue.INGEST)

    return Ledger()


def leave_mark(run):
    run.db.execute("INSERT INTO heartbeats VALUES ('mark ' || gen_random_uuid(), now())")
    return {}


def marks(deployment):
    return len(deployment.sql("SELECT 1 FROM heartbeats WHERE starts_with(name, 'mark')"))


def test_only_the_holder_of_the_current_lease_commits(deployment, ledger):
    job_id = ledger.add()

    def overtaken(run):
        ledger.expire_leases()
        assert ledger.run(job_id, leave_mark) == "succeeded"
        return leave_mark(run)

    assert ledger.run(job_id, overtaken) == "overtaken"
    assert ledger.run(job_id, leave_mark) == "not due"
    assert marks(deployment) == 1


def test_a_job_that_keeps_failing_is_parked_shown_and_retried(deployment, ledger):
    def fail(run):
        leave_mark(run)
        raise ValueError("private words")

    job_id = ledger.add()
    assert [ledger.run(job_id, fail) for _ in range(runner.MAX_ATTEMPTS)][-2:] == ["retrying", "parked"]
    deployment.start("api")
    admin, writer = deployment.api(), deployment.api(roles=["read", "write"])
    status, job = admin.get("/v2/status").json(), admin.get(f"/v2/jobs/{job_id}")
    assert (status["state"], status["failed"], job.json()["state"]) == ("degraded", 1, "failed")
    assert "ValueError" in job.text
    assert "private words" not in job.text
    assert refusal(writer.get(f"/v2/jobs/{job_id}")) == "not_found"
    assert admin.post(f"/v2/jobs/{job_id}/retry").json()["state"] == "queued"
    assert (ledger.run(job_id, leave_mark), marks(deployment)) == ("succeeded", 1)
    assert refusal(admin.post(f"/v2/jobs/{job_id}/retry")) == "revision_conflict"


def test_waiting_spends_no_attempt_and_a_waiting_job_absorbs_its_twins(deployment, ledger):
    def wait(run):
        raise Wait("Not yet.")

    job_id = ledger.add(coalescing_key="k")
    assert ledger.add(coalescing_key="k") == job_id
    assert {ledger.run(job_id, wait) for _ in range(runner.MAX_ATTEMPTS + 1)} == {"waiting"}
    assert deployment.sql("SELECT attempts FROM jobs") == [(0,)]
    assert ledger.add(coalescing_key="k") != job_id


def test_a_running_job_renews_its_lease(deployment, ledger, monkeypatch, wait_until):
    monkeypatch.setattr(watchdog, "TICK_SECONDS", 0.05)

    def outlast(run):
        first = deployment.sql("SELECT lease_until FROM jobs")
        wait_until(lambda: deployment.sql("SELECT lease_until FROM jobs") > first)
        return {}

    assert ledger.run(ledger.add(), outlast) == "succeeded"


def test_an_idempotency_key_returns_its_principals_first_job(api):
    ana, bo, key = api(), api("bo"), {"Idempotency-Key": "k1"}
    memory = {"scope": "user", "content": "Prefers tabs."}
    first, again, other = (caller.http.post("/v2/memories", json=memory, headers=key) for caller in (ana, ana, bo))
    assert (first.status_code, first.headers["Location"]) == (202, f"/v2/jobs/{first.json()['job_id']}")
    assert first.json()["job_id"] == again.json()["job_id"] != other.json()["job_id"]


def test_a_flush_survives_a_killed_worker_and_an_emptied_redis(deployment, wait_until):
    for role in (["worker", "--queues", "flush"], ["beat"], ["api"]):
        deployment.start(*role)
    ana = deployment.api()
    with psycopg.connect(deployment.catalog_url) as blocker:
        blocker.execute("LOCK statements")
        location = ana.post("/v2/sessions/flush", **FLUSH).headers["Location"]
        wait_until(lambda: ana.get(location).json()["state"] == "running")
        deployment.kill("worker")
        deployment.redis.flushall()
    deployment.sql("UPDATE jobs SET lease_until = now()")  # spares the test the wait for it to expire
    deployment.start("worker", "--queues", "flush")
    job = wait_until(lambda: (job := ana.get(location).json())["state"] == "succeeded" and job, 30)
    assert (len(job["result"]["stored"]), contents(ana)) == (1, ["Retry on 409."])
    assert deployment.sql("SELECT payload FROM jobs WHERE id = %s", [job["job_id"]]) == [(None,)]


def test_with_no_worker_and_a_frozen_redis_work_is_accepted_reported_and_done_later(deployment, wait_until):
    for role in ("beat", "api"):
        deployment.start(role)
    ana = deployment.api()
    deployment.signal("redis", signal.SIGSTOP)
    assert [ana.ingest(f"s{n}", [f"heron {n}"])["state"] for n in range(5)] == ["committed"] * 5
    deployment.signal("redis", signal.SIGCONT)

    # The test is spared the time that silence takes to notice.
    runtime = Runtime(Settings(catalog=deployment.catalog_url, broker=deployment.broker_url))
    runtime.started -= SILENT_SECONDS
    deployment.sql("UPDATE jobs SET created_at = now() - interval '1 minute', run_after = now() - interval '1 minute'")

    def status():
        return corpus_status(runtime, Grant("ana", ana.corpus, ("*",)))

    wait_until(lambda: [problem["code"] for problem in status()["problems"]] == ["no_worker"], interval=0.3)
    assert (status()["state"], status()["oldest_pending_seconds"] >= 60) == ("degraded", True)
    assert "degraded" in ana.post("/v2/brief", project_id="api").json()["text"]
    deployment.start("worker")
    ana.settle()
    assert len(ana.search("heron")["results"]) == 5
    wait_until(lambda: status()["state"] == "ok")


def test_a_pool_goes_on_after_redis_froze_as_it_took_a_job(deployment, wait_until):
    for role in (["worker", "--queues", "flush"], ["api"]):
        deployment.start(*role)
    ana = deployment.api()
    with psycopg.connect(deployment.catalog_url) as blocker:
        blocker.execute("LOCK statements")
        for session_id in ("running", "fetched"):
            ana.post("/v2/sessions/flush", **FLUSH | {"session_id": session_id})
            wait_until(lambda: not deployment.redis.llen("flush"))
        time.sleep(0.3)
        deployment.signal("redis", signal.SIGSTOP)
    time.sleep(3)  # longer than a worker waits for Redis
    deployment.signal("redis", signal.SIGCONT)
    assert ana.job("POST", "/v2/sessions/flush", **FLUSH)["duplicates"]
