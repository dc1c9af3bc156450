"""A database or an archive that takes no more."""

import contextlib
import resource

import psutil
import pytest

from service.archive.folder import SessionFolder
from tests.support.answers import contents, flush, refusal, remember
from tests.support.deployment import Deployment
from tests.support.installation import family
from tests.support.waiting import wait_until

# What Postgres raises when a table can't grow. Rows that fit in the pages it has, such as a job's, still go in.
FILL_THE_DISK = """
CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION no_room();
CREATE TRIGGER no_room BEFORE INSERT ON memories EXECUTE FUNCTION no_room();
"""


@pytest.fixture(scope="module")
def servers(stack):
    with contextlib.closing(Deployment(stack, "acme")) as deployment:
        deployment.worker = deployment.start("worker", "--queues", "flush,maintenance")
        deployment.start("beat")
        deployment.start("api")
        yield deployment


def problems(caller):
    return {problem["code"]: problem["detail"] for problem in caller.get("/v2/status").json()["problems"]}


def test_a_full_database_refuses_or_shows_what_waits_and_recovers(servers):
    ana = servers.api(corpus="full")
    servers.sql(FILL_THE_DISK)
    refused = ana.ingest("s1", ["Hello."], batch_id="b1")
    assert (refusal(refused), refused["error"]["retry"]) == ("dependency_unavailable", "same_batch")
    job = ana.post("/v2/memories", scope="user", content="Prefers tabs.").headers["Location"]
    servers.sql("UPDATE jobs SET created_at = created_at - interval '1 minute'")
    wait_until(lambda: "DiskFull" in problems(ana).get("catalog_failing", ""))
    servers.sql("DROP FUNCTION no_room CASCADE")
    assert ana.ingest("s1", ["Hello."], batch_id="b1")["state"] == "committed"
    assert ana.http.get(job, headers={"Prefer": "wait=30"}).json()["state"] == "succeeded"
    assert (contents(ana), problems(ana).get("catalog_failing")) == (["Prefers tabs."], None)


def test_a_read_only_database_is_still_read_says_so_and_recovers(stack, servers):
    def set_read_only(value):
        stack.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
        stack.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])

    ana, ((name,),) = servers.api(corpus="read-only"), servers.sql("SELECT current_database()")
    remember(ana, "Prefers tabs.")
    set_read_only("on")
    try:
        refused = ana.post("/v2/memories", scope="user", content="Prefers spaces.")
        assert (refused.status_code, refused.json()["error"]["retry"]) == (503, "same_request")
        assert (contents(ana), problems(ana)) == (["Prefers tabs."], {"catalog_failing": "The catalog is read-only."})
    finally:
        set_read_only("off")
    remember(ana, "Prefers spaces.")


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="Only Linux sets another process's limits.")
def test_an_erasure_waits_in_plain_sight_while_the_archive_is_full(servers):
    def limit_files_to(size):
        for process in family(servers.worker):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    ana = servers.api(corpus="archive")
    flush(ana, "s1", "Retry on 409.")
    limit_files_to(0)
    try:
        job = ana.http.delete("/v2/sessions/s1").headers["Location"]
        wait_until(lambda: contents(ana) == [] and "archive_failing" in problems(ana))
    finally:
        limit_files_to(resource.RLIM_INFINITY)
    servers.sql("UPDATE jobs SET run_after = now()")
    assert ana.http.get(job, headers={"Prefer": "wait=30"}).json()["state"] == "succeeded"
    assert SessionFolder.of(servers.objects, "archive", "s1").tombstone.exists()
