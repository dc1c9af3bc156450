"""Status names the true cause, and clears when it is mended."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from service.catalog import connections
from service.foundation.errors import DependencyUnavailable
from service.foundation.settings import Settings, load_settings
from service.grants import Grant
from service.index.generations import ensure_generation
from service.jobs.heartbeats import BEAT, BROKER, BROKER_OUTAGE, SILENT_SECONDS, parts_alive, record_heartbeat
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind, Queue
from service.jobs.runner import run_job
from service.oversight import index_health
from service.oversight.status import corpus_status
from service.runtime import Runtime
from tests.support.remote import Provider

ANA = Grant("ana", "acme", ("*",))


def codes(status):
    return [problem["code"] for problem in status["problems"]]


def test_an_inactive_index_and_an_idle_provider_that_is_down_are_named(deployment, monkeypatch):
    with contextlib.closing(Provider()) as provider:
        runtime = Runtime(load_settings({"BACKSTORY_CATALOG": deployment.catalog_url, **provider.settings("acme")}))
        with runtime.catalog.writing() as db:
            ensure_generation(db, runtime.settings, "acme")
        (problem,) = corpus_status(runtime, ANA)["problems"]
        assert (problem["code"], problem["remedy"]) == ("no_active_index", "Run `backstory index activate g1`.")
        deployment.sql("UPDATE generations SET active = true")
        monkeypatch.setattr(index_health, "PROBE_AGAIN_SECONDS", 0)
        provider.respond = lambda request: (503, b"", {})
        assert codes(corpus_status(runtime, ANA)) == ["embedding_failing"]
        monkeypatch.undo()
        provider.respond = provider.embed
        assert [codes(corpus_status(runtime, ANA)) for _ in range(5)] == [[]] * 5
        assert provider.texts == ["ping"] * 2


def test_a_local_model_that_cannot_be_loaded_is_named(deployment, tmp_path, wait_until):
    runtime = Runtime(Settings(catalog=deployment.catalog_url, local_model=str(tmp_path)))
    with runtime.catalog.writing() as db:
        ensure_generation(db, runtime.settings, "acme")
    wait_until(lambda: "embedding_failing" in codes(corpus_status(runtime, ANA)))


def test_a_worker_that_is_too_busy_to_sweep_is_not_missing(deployment):
    runtime = Runtime(Settings(catalog=deployment.catalog_url, broker=deployment.broker_url))
    runtime.started -= SILENT_SECONDS
    with runtime.catalog.writing() as db:
        for part in {BEAT, BROKER, *Queue} - {Queue.EMBEDDING}:
            record_heartbeat(db, part)
        job_id = enqueue(db, "acme", Work(Kind.EMBED_BACKLOG, {}))
    assert codes(corpus_status(runtime, ANA)) == ["no_worker"]
    during = []
    run_job(runtime, job_id, lambda run: during.extend(codes(corpus_status(runtime, ANA))) or {})
    assert (during, codes(corpus_status(runtime, ANA))) == ([], [])


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_while_redis_is_away_nothing_else_is_blamed(deployment, wait_until, fault):
    for role in ("worker", "beat"):
        deployment.start(role)
    runtime, seen = Runtime(Settings(catalog=deployment.catalog_url, broker=deployment.broker_url)), set()
    runtime.started -= SILENT_SECONDS

    def look():
        seen.update(now := codes(corpus_status(runtime, ANA)))
        return now

    def outage_seen_at():
        return deployment.sql("SELECT seen_at FROM heartbeats WHERE name = %s", [BROKER_OUTAGE])

    with runtime.catalog.reading() as db:
        wait_until(lambda: parts_alive(db) >= {BEAT, BROKER, *Queue}, 60, interval=0.1)
    deployment.signal("redis", signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    first = wait_until(outage_seen_at, interval=0.1)
    # Spares the test the time that silence takes to notice. Only beat, which still runs, shows life again.
    deployment.sql("UPDATE heartbeats SET seen_at = seen_at - interval '1 minute' WHERE name <> %s", [BEAT])
    wait_until(lambda: look() and outage_seen_at() > first, SILENT_SECONDS, interval=0.3)
    assert look() == ["broker_down"]
    deployment.start("redis") if fault == "killed" else deployment.signal("redis", signal.SIGCONT)
    wait_until(lambda: not look(), 20, interval=0.3)
    assert seen == {"broker_down"}


def test_with_every_connection_in_use_the_answer_is_busy(deployment, wait_until):
    deployment.start("api")
    ana = deployment.api()
    with ThreadPoolExecutor(16) as threads, psycopg.connect(deployment.catalog_url) as blocker:
        blocker.execute("LOCK jobs")
        requests = [threads.submit(ana.get, "/v2/jobs") for _ in range(16)]
        wait_until(lambda: sum(each.done() for each in requests) == 16 - connections.MAX_CONNECTIONS)
    errors = [each.result().json()["error"] for each in requests if each.result().status_code != 200]
    assert {(error["detail"][:17], error["retry"]) for error in errors} == {("Backstory is busy", "same_request")}


def test_a_postgres_that_allows_no_more_connections_is_busy_too(stack, deployment):
    role = deployment.corpus.replace("-", "_")
    stack.sql(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT 0")
    runtime = Runtime(Settings(catalog=f"{deployment.catalog_url}&user={role}"))
    with pytest.raises(DependencyUnavailable, match=r"busy.*max_connections"):
        runtime.catalog.check()
