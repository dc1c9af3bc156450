import json

import pytest

import backstory
from backstory.client import Client
from tests.support.repositories import checkout, git
from tests.support.transcripts import line, write

API = "git.invalid/acme/api"


@pytest.fixture
def repository(machine):
    return checkout(machine.home / "api", "git@git.invalid:acme/api.git")


@pytest.fixture
def visibility_of(import_file, session_of, ana, tmp_path):
    """Says one more thing in a session, and imports it."""

    def run(folder, uid="s1", caller=ana, **options):
        import_file(
            write(tmp_path / f"{uid}.jsonl", line("user", "Hi", uid, cwd=str(folder)), mode="a"), caller, **options
        )
        return session_of(uid)["visibility"]

    return run


def test_a_session_is_shared_only_by_someones_choice(visibility_of, machine, api, ana, repository):
    assert visibility_of(machine.home, "home") == visibility_of(repository, "unsaid") == "private"
    assert visibility_of(repository, "token", api(projects=[API, "*"])) == "project"
    assert visibility_of(repository, "option", project="chosen") == "project"
    machine.run("share", "--project", API)
    assert visibility_of(repository, "recorded") == "project"
    write(repository / ".backstory.toml", 'project = "named"')
    assert visibility_of(repository, "file") == "project"
    machine.run("unshare", "--project", "named")
    assert visibility_of(repository, "withdrawn", project="named") == "private"


def test_a_name_from_the_home_folder_shares_no_repository_below_it(visibility_of, machine, api, repository):
    settings = write(machine.home / ".backstory.toml", 'project = "acme"')
    assert visibility_of(repository, "below", api(projects=["acme"])) == "private"
    write(settings, "share = true", mode="a")
    assert visibility_of(repository, "on-purpose") == "project"


def test_later_batches_undo_no_choice_but_a_folder_that_refuses_makes_it_private(visibility_of, machine, repository):
    visibility_of(repository)
    machine.run("share", "s1")
    assert visibility_of(repository) == "project"
    write(repository / "hr/.backstory.toml", "share = false")
    assert visibility_of(repository / "hr", project=API) == "private"


def test_a_lifecycle_event_follows_the_same_rule(on_machine, ana, session_of, repository):
    def end(uid, **payload):
        with Client(ana.url, ana.token) as client:
            payload |= {"session_id": uid, "cwd": str(repository), "working_memory": {"goal": "Ship"}}
            assert backstory.handle({"event": "SessionEnd", "payload": payload}, client)["ok"]
        return session_of(uid)["visibility"]

    assert (end("unsaid"), end("named", project_id="api")) == ("private", "project")
    write(repository / ".backstory.toml", "share = false")
    assert end("named", project_id="api") == "private"


def test_import_and_connect_say_who_will_see_what(machine, api, tmp_path):
    caller = api(projects=["*", "/nowhere/shop"])
    machine.use(caller.url, caller.token)
    file = write(tmp_path / "s.jsonl", line("user", "Hi"), line("user", "Hi", "s2", cwd="/nowhere/diary"))
    (report,) = json.loads(machine.run("import", "--dry-run", "--json", file).stdout)["files"]
    assert [session["visibility"] for session in report["sessions"]] == ["project", "private"]
    said = machine.run("import", file).stdout
    assert "/nowhere/shop: 1 session (shared)\n  /nowhere/diary: 1 session (only you)" in said
    assert "backstory share --project" in said
    assert "Sessions in /nowhere/shop will be shared" in machine.run("connect", "claude", "--dry-run").stdout


def test_a_repository_gives_up_a_kept_id_that_the_token_does_not_allow(visibility_of, session_of, api, tmp_path):
    repository = checkout(tmp_path / "new")
    visibility_of(repository, "before")
    git(repository, "remote", "add", "origin", "git@git.invalid:acme/api.git")
    assert visibility_of(repository, "after", api(projects=[API])) == "project"
    assert session_of("after")["project_ids"] == [API]
