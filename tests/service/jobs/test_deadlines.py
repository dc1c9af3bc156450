import subprocess
import sys

import psycopg
import pytest

from service.foundation.settings import Settings
from service.grants import Grant
from service.jobs.chores import run_chore
from service.jobs.queues import Kind
from service.oversight.status import corpus_status
from service.runtime import Runtime
from tests.support.answers import contents

ANA = Grant("ana", "c", ("*",))
FLUSH = {"session_id": "s1", "project_id": "api", "episodes": [{"content": "Retry on 409."}]}

# A worker of one job or chore, whose deadline is 1.2 seconds.
WORKER = """
import re, sys, time
from service.foundation.settings import Settings
from service.jobs import watchdog
from service.jobs.chores import run_chore
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import run_job
from service.runtime import Runtime

watchdog.LAST_WORDS_SECONDS = 1.5
runtime = Runtime(Settings(catalog=sys.argv[1], deadline_factor=0.02))

def job(handler):
    with runtime.catalog.writing() as db:
        job_id = enqueue(db, "c", Work(Kind.REMEMBER, {}))
    print(run_job(runtime, job_id, handler))

def in_steps(run):
    for step in range(10):
        time.sleep(0.3)
        run.checkpoint({"step": step})
    return {}
"""


def work(deployment, code):
    command = [sys.executable, "-c", WORKER + code, deployment.catalog_url]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def problems(status):
    return {problem["code"]: problem["detail"] for problem in status["problems"]}


@pytest.fixture
def runtime(deployment):
    return Runtime(Settings(catalog=deployment.catalog_url))


def test_no_kind_of_job_may_hang_for_more_than_a_quarter_of_an_hour():
    assert all(60 <= kind.deadline_seconds <= 900 for kind in Kind)


def test_a_hung_job_frees_its_queue_shows_in_status_and_ends_well_once_it_can(deployment, wait_until):
    deployment.start("worker", "--queues", "flush", env={"BACKSTORY_DEADLINE_FACTOR": 0.05})
    deployment.start("beat")
    deployment.start("api")
    ana = deployment.api()
    with psycopg.connect(deployment.catalog_url) as blocker:
        blocker.execute("LOCK statements")
        location = ana.post("/v2/sessions/flush", **FLUSH).headers["Location"]
        wait_until(lambda: ana.get(location).json()["state"] == "running")
        # It needs the scope's lock too, which the hung job's statement held.
        ana.job("POST", "/v2/sessions/flush", session_id="s2", project_id="api", working_memory={"goal": "Ship"})
        assert "flush.flush_session" in problems(ana.get("/v2/status").json())["job_stuck"]
    wait_until(lambda: ana.get(location).json()["state"] == "succeeded")
    assert contents(ana) == ["Retry on 409."]
    assert "job_stuck" not in problems(ana.get("/v2/status").json())


def test_a_long_job_that_checkpoints_is_left_alone(deployment):
    assert work(deployment, "job(in_steps)").stdout == "succeeded\n"


def test_a_job_that_keeps_the_interpreter_to_itself_is_ended_too(deployment):
    ended = work(deployment, "job(lambda run: re.match('(a+)+$', 'a' * 99 + 'b'))")
    assert (ended.returncode, ended.stdout, "Timeout" in ended.stderr) == (1, "", True)


def test_a_chore_that_hangs_or_raises_shows_until_it_succeeds(deployment, runtime):
    assert work(deployment, "run_chore(runtime, 'flush.nap', lambda _: time.sleep(99))").returncode == 1
    run_chore(runtime, "ingest.divide", lambda _: 1 / 0)
    assert "flush.nap, ingest.divide" in problems(corpus_status(runtime, ANA))["chore_failing"]
    for name in ("flush.nap", "ingest.divide"):
        run_chore(runtime, name, lambda _: None)
    assert "chore_failing" not in problems(corpus_status(runtime, ANA))
