"""What becomes of lessons when their sessions are unshared or erased."""

from tests.support.answers import contents
from tests.support.work import Work

RULE = "From now on, write the changelog before the code."


def test_a_lesson_is_gone_for_others_when_the_unsharing_has_ended(deployment):
    worker = deployment.start("worker", "--queues", "ingest")
    deployment.start("worker", "--queues", "flush")
    deployment.start("api")
    ana, bo = deployment.api(), deployment.api("bo")
    Work(RULE).send(ana, "s1")
    ana.wait_for_queue("ingest")
    assert contents(bo) == [RULE]
    deployment.kill(worker)  # as if it were far behind
    assert ana.job("PATCH", "/v2/sessions/s1", visibility="private") == {"visibility": "private", "sessions": 1}
    assert contents(bo) == []


def test_a_private_session_teaches_its_owner_once_the_projects_lesson_is_erased(api):
    ana, bo = api(), api("bo")
    Work(RULE).send(bo, "shared")
    bo.settle()
    Work(RULE, 1).send(ana, "private", visibility="private")
    ana.settle()
    bo.job("DELETE", "/v2/sessions/shared")
    ana.settle()
    assert (contents(ana), contents(bo)) == ([RULE], [])


def test_a_retired_rule_does_not_cite_the_day_of_an_erased_one(api):
    ana = api()
    Work("Always use tabs, never spaces.").send(ana, "tabs")
    for day in (1, 2):
        Work("From now on use spaces, not tabs.", day).send(ana, f"spaces-{day}")
    ana.settle()
    ana.job("DELETE", "/v2/sessions/spaces-2")
    (retired,) = ana.get("/v2/memories", status="stale").json()["memories"]
    assert retired["status_reason"] == "a rule of 2026-03-02 says otherwise"


def test_a_lesson_that_outlasts_its_first_speakers_session_no_longer_names_them(api):
    ana, bo = api(), api("bo")
    Work(RULE).send(ana, "first")
    Work(f"Mend the import. {RULE}", 1).send(bo, "second")
    ana.settle()
    ana.job("PATCH", "/v2/sessions/first", visibility="private")
    (rule,) = bo.get("/v2/memories").json()["memories"]
    assert (rule["author"], rule["sessions"]) == ("bo", ["second"])


def test_sharing_its_sessions_leaves_a_person_the_lessons_that_they_have_adopted(api):
    ana, bo = api(), api("bo")
    for day in range(3):
        Work(f"Task {day}.", day).ran("make test").ran("make lint").send(ana, f"s{day}", visibility="private")
    Work("I prefer small commits over large ones.").send(ana, "doubtful", visibility="private")
    ana.settle()
    learned = ana.get("/v2/memories", status="all").json()["memories"]
    rule, _, test = (each["uid"] for each in sorted(learned, key=lambda each: each["content"]))
    ana.job("PATCH", f"/v2/memories/{rule}", status="active")
    ana.job("PATCH", f"/v2/memories/{test}", pinned=True)

    ana.job("PATCH", "/v2/projects/api", visibility="project")
    ana.settle()
    assert contents(bo) == ["Lint: `make lint`", "Test: `make test`"]
    hers, his = ({each["uid"] for each in caller.get("/v2/memories").json()["memories"]} for caller in (ana, bo))
    assert hers - his == {rule, test}
    assert ana.post("/v2/brief", project_id="api").json()["text"].count("make test") == 1
    ana.job("DELETE", "/v2/sessions/doubtful")
    assert "small commits" not in str(contents(ana, status="all"))
