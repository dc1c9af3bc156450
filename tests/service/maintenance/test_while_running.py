"""Runs made in this process, so that a test can give them settings, and act in the middle of one."""

import contextlib
import json
from dataclasses import asdict, replace

import pytest

from service.foundation.settings import Settings, SettingsError, load_settings
from service.grants import Grant, Role
from service.jobs.ledger import enqueue
from service.jobs.runner import run_job
from service.maintenance import applying, runs, schedule
from service.maintenance.options import Options
from service.runtime import Runtime
from tests.support.remote import RemoteServer

SECRET = "postgres://u:fakepw@db.invalid/x"


def about(entity):
    return [{"content": f"{entity} note n{number}", "entities": [entity]} for number in range(5)]


def reply(text):
    return {"choices": [{"message": {"content": text}}]}


def insights(request):
    entity = json.loads(request.json["messages"][1]["content"])["entity"]
    return reply(f"Sure:\n```json\n{json.dumps([f'{entity} is at {SECRET}', 'two', 'three', 'four'])}\n```")


@pytest.fixture
def chat():
    with contextlib.closing(RemoteServer(insights)) as server:
        yield server


@pytest.fixture
def runtime(stack, chat):
    """Without a broker, so that its jobs are not rung through to the stack's workers."""
    return Runtime(Settings(catalog=stack.catalog_url, chat_url=chat.url, chat_model="small", chat_token="t0ken"))


@pytest.fixture
def accept(runtime, corpus):
    def accept(**options):
        grant = Grant("ana", corpus, ("*",), frozenset(Role))
        with runtime.catalog.writing() as db:
            work = runs.accept_run(db, grant, runtime.settings, scope="project:api", **options)
            return enqueue(db, corpus, work, grant=grant)

    return accept


@pytest.fixture
def result_of(keeper):
    return lambda job_id: keeper.api.http.get(f"/v2/jobs/{job_id}", headers={"Prefer": "wait=30"}).json()["result"]


@pytest.fixture
def run_here(runtime, accept, result_of):
    def run_here(**options):
        job_id = accept(**options)
        assert run_job(runtime, job_id, runs.maintain) == "succeeded"
        return result_of(job_id)

    return run_here


@pytest.mark.parametrize("failure", [(500, b"", {}), reply("I'd rather not."), reply("[1]"), {"choices": []}])
def test_a_failing_group_keeps_the_earlier_ones_and_the_next_run_heals_it(keeper, chat, run_here, failure):
    keeper.flush("s1", *about("alpha"), *about("beta"))
    committed = []

    def fail_the_second(request):
        committed.append(len(keeper.abstractions()))
        return insights(request) if len(committed) == 1 else failure

    chat.respond = fail_the_second
    run = run_here(abstractor="chat")
    assert (run["state"], committed) == ("incomplete", [0, 3])
    assert "chat endpoint" in run["detail"]
    chat.respond = insights
    assert run_here(abstractor="chat")["counts"]["abstraction"] == {"abstract": 3}
    assert run_here(abstractor="chat")["total"] == 0
    assert len(chat.requests) == 3
    assert (chat.requests[0].headers["Authorization"], chat.requests[0].json["model"]) == ("Bearer t0ken", "small")
    assert "fakepw" not in str(keeper.abstractions())


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_source_that_is_deleted_while_the_model_thinks_is_not_brought_back(keeper, chat, run_here, dry_run):
    doomed, *_ = keeper.flush("s1", *about("alpha"))

    def delete_meanwhile(request):
        keeper.api.job("DELETE", f"/v2/memories/{doomed}")
        return insights(request)

    chat.respond = delete_meanwhile
    assert run_here(abstractor="chat", dry_run=dry_run)["counts"]["abstraction"] == {}
    assert not keeper.abstractions()


def test_what_is_edited_after_planning_is_left_as_it_was_edited(keeper, run_here, monkeypatch):
    fading = {"content": "old news", "decay": 1}
    pinned, survivor, restatement, untouched = keeper.flush(
        "s1", fading, "tag releases", "Tag releases.", "lint first", timestamp="2020-01-01T00:00:00Z"
    )

    def meddle(plan):
        keeper.patch(pinned, pinned=True)
        keeper.api.job("DELETE", f"/v2/memories/{survivor}")

    monkeypatch.setattr(runs, "STAGES", (*runs.STAGES, meddle))
    assert run_here(retire_below=0.3)["skipped"] == 4
    assert [keeper.memory(uid)["status"] for uid in (pinned, restatement, untouched)] == ["new", "new", "active"]


def test_a_second_run_on_the_scope_waits_its_turn(keeper, runtime, accept, run_here, result_of, monkeypatch):
    keeper.flush("s1", "tag releases")
    second = accept()
    outcomes = []
    monkeypatch.setattr(
        runs, "STAGES", (*runs.STAGES, lambda _: outcomes.append(run_job(runtime, second, runs.maintain)))
    )
    assert run_here()["total"] == 1
    assert outcomes == ["waiting"]
    assert result_of(second)["total"] == 0


def test_a_run_that_dies_half_way_is_finished_by_another_worker_as_one_run(
    keeper, runtime, accept, result_of, monkeypatch
):
    keeper.flush("s1", "pool size is 20", "pool size is 200", "tag releases", "Tag releases.")
    before, add_records, commits = keeper.snapshot(), applying.add_records, iter(range(2))
    monkeypatch.setattr(applying, "STEPS_AT_ONCE", 1)
    monkeypatch.setattr(applying, "add_records", lambda *args: (next(commits), add_records(*args)))
    job_id = accept()
    assert run_job(runtime, job_id, runs.maintain) == "retrying"
    run = result_of(job_id)
    assert run["counts"]["consolidation"] == {"link_conflict": 1, "keep": 3, "merge": 1}
    keeper.undo(run)
    assert keeper.snapshot() == before


def test_beat_reviews_a_scope_once_and_says_when_the_guard_stops_it(keeper, stack, corpus, wait_until, monkeypatch):
    keeper.flush("s1", *({"content": f"note n{n}", "decay": 1} for n in range(20)), timestamp="2020-01-01T00:00:00Z")
    keeper.flush("s2", "lasting", project_id="web")
    settings = Settings(catalog=stack.catalog_url, broker=stack.broker_url)
    runtime = Runtime(replace(settings, maintain_retire_below=0.3))
    # Other tests' scopes share the catalog.
    monkeypatch.setattr(schedule, "enqueue", lambda db, its, work: its == corpus and enqueue(db, its, work))

    def problems():
        schedule.schedule_reviews(runtime)
        return [problem["code"] for problem in keeper.api.get("/v2/status").json()["problems"]]

    wait_until(lambda: "maintenance_stopped" in problems())
    (run,) = keeper.api.get("/v2/maintenance").json()["runs"]
    assert (run["state"], run["options"]) == ("stopped", asdict(Options(retire_below=0.3, collector=[])))
    keeper.run(retire_below=0.3, force=True)
    assert "maintenance_stopped" not in problems()


@pytest.mark.parametrize("mended", ["setting lowered", "setting removed", "memories added"])
def test_a_stopped_run_shows_only_in_its_project_and_clears_when_mended(
    api, keeper, stack, corpus, wait_until, monkeypatch, mended
):
    keeper.flush("s1", *({"content": f"note n{n}", "decay": 1} for n in range(5)), timestamp="2020-01-01T00:00:00Z")
    keeper.flush("s2", *(f"lasting n{n}" for n in range(15)))
    settings = Settings(catalog=stack.catalog_url, broker=stack.broker_url, maintain_retire_below=0.3)
    monkeypatch.setattr(schedule, "enqueue", lambda db, its, work: its == corpus and enqueue(db, its, work))

    def problems(caller=keeper.api):
        return [problem["code"] for problem in caller.get("/v2/status").json()["problems"]]

    schedule.schedule_reviews(Runtime(settings))
    wait_until(lambda: "maintenance_stopped" in problems())
    assert "maintenance_stopped" not in problems(api("bo", projects=["web"]))
    if mended == "memories added":
        keeper.flush("s3", *(f"newer n{n}" for n in range(20)))
    else:
        settings = replace(settings, maintain_retire_below=0 if mended == "setting lowered" else None)
    (run,) = keeper.api.get("/v2/maintenance").json()["runs"]
    stack.sql("UPDATE maintenance_runs SET finished_at = finished_at - interval '11 s' WHERE uid = %s", [run["run_id"]])
    schedule.retry_troubled_scopes(Runtime(settings))
    wait_until(lambda: "maintenance_stopped" not in problems())


def test_old_records_are_pruned(keeper, stack, runtime):
    kept, preview = keeper.run(), keeper.run(dry_run=True)
    age = "UPDATE maintenance_runs SET started_at = now() - interval '8 days' WHERE uid = ANY(%s)"
    stack.sql(age, [[kept["run_id"], preview["run_id"]]])
    schedule.prune_runs(runtime)
    assert [run["run_id"] for run in keeper.api.get("/v2/maintenance").json()["runs"]] == [kept["run_id"]]


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [("MAINTAIN_ABSTRACTOR", "chat", "CHAT_URL"), ("MAINTAIN_COLLECTOR", "old", "MAINTAIN_COLLECTOR")],
)
def test_a_bad_setting_is_named(name, value, named):
    with pytest.raises(SettingsError, match=named):
        load_settings({f"BACKSTORY_{name}": value})
