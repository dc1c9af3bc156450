from types import SimpleNamespace

from tests.support.installation import free_port


def test_status_names_the_problem_and_its_remedy_until_the_job_is_retried(run, ana, client, stack, wait_until):
    assert "Backstory is ok" in run("status", "--check").stdout
    assert "No job is parked" in run("jobs", "retry").stderr
    job = client.run_embedding_pass.submit()
    client.wait(job)
    stack.sql(
        """UPDATE jobs SET state = 'failed', parked = true, payload = '{}',
                           error = '{"class": "internal", "detail": "Disk full."}' WHERE id = %s""",
        [job["job_id"]],
    )
    shown = run("status", "--check", exits=1).stdout
    assert "degraded" in shown
    assert "backstory jobs retry" in shown
    assert run("jobs").stdout.splitlines()[0].split("\t")[3::2] == ["parked", "Disk full."]

    assert job["job_id"] in run("jobs", "retry").stdout
    wait_until(lambda: client.job(job["job_id"])["state"] == "succeeded")
    assert run("status", "--wait", "--json")["state"] == "ok"


def test_status_shows_no_queue_while_only_housekeeping_waits(run, client, stack):
    job = client.run_embedding_pass.submit()
    client.wait(job)
    postpone = "UPDATE jobs SET state = 'queued', payload = '{}', run_after = now() + interval '1 day' WHERE id = %s"
    stack.sql(postpone, [job["job_id"]])
    assert client.status()["queues"]["embedding"]
    assert run("status", "--wait").stdout.splitlines()[-1].split() == ["pending", "nothing"]


def test_a_wrong_token_or_address_gets_one_line(run, ana):
    stranger = SimpleNamespace(url=ana.url, token="unknown")
    assert "BACKSTORY_TOKEN" in run("status", caller=stranger, exits=1).stderr
    nowhere = SimpleNamespace(url=f"http://127.0.0.1:{free_port()}", token="unknown")
    assert "backstory up" in run("status", caller=nowhere, exits=1).stderr


def test_the_index_is_paused_resumed_and_activated(run, api, ana, in_terminal, wait_until):
    ana.ingest("s1", ["One."])
    ana.settle()
    assert "active, paused" in run("index", "pause").stdout
    ana.ingest("s2", ["Two."])
    wait_until(lambda: "50% (1 of 2)" in run("index").stdout)
    assert "█" * 10 + "░" * 10 + " 50%" in in_terminal("index", "status")
    assert "lacks vectors for 1" in run("index", "activate", "--waive", exits=1).stderr
    assert "index resume" in run("status").stdout

    (generation,) = run("index", "resume", "--json")["generations"]
    run("status", "--wait")
    assert "100% (2 of 2)" in run("index", "activate", generation["name"]).stdout
    assert "is active" in run("index", "drop", generation["name"], exits=1).stderr
    run("index", "status", "misspelt", exits=1)
    assert "forbidden_scope" in run("index", caller=api(roles=["read"]), exits=1).stderr
