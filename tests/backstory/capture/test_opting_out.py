import json
import shutil

import pytest

from backstory.machine.projects import place_of, project_of
from tests.support.repositories import checkout, git
from tests.support.transcripts import line, write

pytestmark = pytest.mark.usefixtures("on_machine")

REMOTE = "git@git.invalid:acme/vault.git"


@pytest.fixture
def vault(tmp_path):
    repository = checkout(tmp_path / "vault", REMOTE)
    write(repository / ".backstory.toml", "capture = false")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Opt out")
    return repository


def rollout(folder, uid, cwd, **header):
    message = {"type": "message", "role": "user", "content": [{"text": f"Said in {uid}"}]}
    meta = {"type": "session_meta", "payload": {"id": uid, "cwd": str(cwd), **header}}
    return write(
        folder / f"rollout-2026-03-01T20-00-00-{uid}.jsonl", meta, {"type": "response_item", "payload": message}
    )


def test_it_holds_when_the_checkout_is_renamed_or_a_worktree_removed_until_it_is_lifted(
    machine, texts_of, vault, tmp_path
):
    logs = tmp_path / "logs"
    git(vault, "worktree", "add", tmp_path / "feature")
    write(logs / "s1.jsonl", line("user", "One", cwd=str(vault / "src")))
    assert "1 opted out" in machine.run("import", logs).stdout
    write(logs / "s2.jsonl", line("user", "Two", session="s2", cwd=str(tmp_path / "feature")))
    git(vault, "worktree", "remove", tmp_path / "feature")
    renamed = vault.rename(tmp_path / "renamed")
    assert "2 opted out" in machine.run("import", logs).stdout
    assert "Take that out first" in machine.run("projects", "include", renamed).stderr
    (renamed / ".backstory.toml").unlink()
    assert project_of(renamed) is project_of(checkout(tmp_path / "clone", REMOTE)) is None
    assert texts_of() == {}
    assert str(vault) in json.loads(machine.run("projects", "include", renamed, "--json").stdout)["included"]
    machine.run("import", logs)
    assert texts_of() == {"s1": ["One"], "s2": ["Two"]}


def test_a_lost_checkout_is_known_by_its_remote_whichever_file_comes_first(machine, texts_of, vault, tmp_path):
    rollout(tmp_path / "logs", "a", "/nowhere/vault", git={"repository_url": REMOTE})
    rollout(tmp_path / "logs", "z", vault)
    assert "2 opted out" in machine.run("import", tmp_path / "logs").stdout


def test_a_subfolder_opts_out_in_every_clone_and_the_rest_does_not(tmp_path):
    first, second = (checkout(tmp_path / name, REMOTE) for name in ("first", "second"))
    write(first / "hr/.backstory.toml", "capture = false")
    assert project_of(first / "hr") is project_of(second / "hr/pay") is None
    assert project_of(first) == project_of(second / "src") == "git.invalid/acme/vault"


def test_subagents_follow_their_parent_wherever_they_work(machine, import_file, texts_of, vault, tmp_path):
    logs = tmp_path / "logs"
    parent = write(logs / "s1.jsonl", line("user", "One", cwd=str(vault)))
    child = write(logs / "s1/subagents/agent-a.jsonl", line("user", "Look", isSidechain=True, agentId="a"))
    assert import_file(child).outcome == "opted_out"
    rollout(logs / "codex", "a-grandchild", "/nowhere", parent_thread_id="b-child")
    rollout(logs / "codex", "b-child", "/nowhere", parent_thread_id="c-parent")
    eldest = rollout(logs / "elsewhere", "c-parent", vault)
    assert "5 opted out" in machine.run("import", logs).stdout
    parent.unlink(), eldest.unlink()
    assert "3 opted out" in machine.run("import", logs).stdout
    assert texts_of() == {}


def test_a_folder_or_a_remote_is_excluded_without_a_file(machine, tmp_path):
    repository, diary = checkout(tmp_path / "api", "git@git.invalid:acme/api.git"), machine.home / "diary"
    diary.mkdir()
    for target in ("diary", "https://git.invalid/Acme", r"C:\Private"):
        assert machine.run("projects", "exclude", target).returncode == 0
    assert project_of(diary / "2026") is project_of(repository) is place_of("c:/private/tax") is None
    shutil.rmtree(diary)
    assert project_of(diary) is None
    assert "All of git.invalid/acme is excluded" in machine.run("projects", "include", repository).stderr
    assert machine.run("projects", "exclude", "dairy").returncode == 2
    for target in (diary, "git.invalid/acme"):
        machine.run("projects", "include", target)
    assert (project_of(diary), project_of(repository)) == (str(diary), "git.invalid/acme/api")


def test_an_event_from_a_folder_that_opted_out_is_not_queued_whatever_project_it_names(machine, vault):
    payload = {"session_id": "s1", "project_id": "api", "cwd": vault, "working_memory": {"goal": "Private"}}
    machine.run("hook", stdin={"event": "SessionEnd", "payload": payload})
    assert list(machine.state.glob("capture/queue-*/*.json")) == []
