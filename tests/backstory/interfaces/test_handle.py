import subprocess

import pytest

import backstory
from tests.support.installation import free_port


def session_end(**payload):
    episodes = [{"content": "Retry when the store is busy.", "source": "observation", "importance": 6}]
    payload = {"session_id": "s1", "working_memory": {"lastGoal": "fix it"}, "episodes": episodes} | payload
    return {"event": "SessionEnd", "timestamp": "2026-03-01T20:00:00.000Z", "payload": payload}


def scope_of(client, outcome):
    assert outcome["ok"], outcome
    return client.memory(outcome["result"]["stored"][0])["scope"]


def test_a_session_is_flushed_once_and_its_memories_can_be_proposed(client, folder):
    event = session_end(db_path=str(folder / ".memory" / "project.db"))
    outcome = backstory.handle(event)
    assert scope_of(client, outcome) == "project:api"
    assert client.session("s1")["working_memory"] == {"lastGoal": "fix it"}
    assert backstory.handle(event)["result"]["duplicates"] == outcome["result"]["stored"]

    items = [{"uid": outcome["result"]["stored"][0], "content": "Retry when the store is busy."}]
    proposal = {"extension_id": "x", "from_scope": "project", "to_scope": "user", "items": items}
    event = {"event": "ScopePromotionProposed", "payload": proposal | {"proposed_at": "2026-03-01T20:00:00Z"}}
    promotion = backstory.handle(event)["result"]
    assert (promotion["state"], promotion["from_scope"]) == ("proposed", "project:api")
    assert promotion["proposed_at"] == "2026-03-01T20:00:00Z"


def test_the_project_is_the_one_named_or_the_stores_or_the_working_directorys(client, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    repository = tmp_path / "web"
    subprocess.run(["git", "init", "-q", repository], check=True)
    subprocess.run(["git", "-C", repository, "remote", "add", "origin", "git@example.com:acme/web.git"], check=True)
    cases = [
        ({"project_id": "named", "db_path": str(repository / "x.db")}, "named"),
        ({"db_path": "~/web/deep/store/x.db"}, "example.com/acme/web"),
        ({"db_path": str(tmp_path / "notes" / ".memory" / "project.db")}, str(tmp_path / "notes")),
        ({"db_path": "~/.memory/project.db"}, "api"),
        ({"cwd": str(repository)}, "example.com/acme/web"),
        ({}, "api"),
    ]
    for number, (place, project) in enumerate(cases):
        event = session_end(session_id=f"s{number}", episodes=[{"content": f"Fact {number}."}], **place)
        assert scope_of(client, backstory.handle(event)) == f"project:{project}"


def test_a_folder_that_opted_out_sends_nothing(client, folder):
    (folder / ".backstory.toml").write_text("capture = false")
    assert backstory.handle(session_end())["state"] == "skipped"
    assert not list(client.sessions())


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (None, "An event needs"),
        ({"event": "Other", "payload": {}}, "An event needs"),
        (session_end(session_id=None), "payload.session_id"),
        (session_end(episodes=[{"content": "x", "importance": 11}]), "episodes[0].importance"),
        (session_end(working_memory={"files": {1, 2}}), "set can't be sent"),
        (session_end(cwd="/"), "payload.project_id"),
    ],
)
def test_a_bad_event_is_logged_and_returned(client, folder, caplog, event, cause):
    outcome = backstory.handle(event)
    assert (outcome["ok"], outcome["state"], outcome["retryable"]) == (False, "failed", False)
    assert cause in outcome["error"]
    assert cause in caplog.text
    assert not list(client.sessions())


def test_an_absent_server_is_worth_another_try(folder, monkeypatch):
    monkeypatch.setenv("BACKSTORY_URL", f"http://127.0.0.1:{free_port()}")
    outcome = backstory.handle(session_end())
    assert (outcome["ok"], outcome["retryable"]) == (False, True)
