import json
import shlex
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backstory.errors import BackstoryError
from backstory.machine.projects import place_of, project_of, storable_id
from backstory.machine.remotes import normalised_remote
from tests.support.repositories import checkout, git

pytestmark = pytest.mark.usefixtures("on_machine")


@pytest.mark.parametrize(
    "url",
    [
        "git@git.invalid:acme/api.git",
        "git.invalid:/acme/api",
        "ssh://git@git.invalid:2222/acme/api.git",
        "https://git.invalid/acme/api",
        "https://Git.Invalid/Acme/API.git/",
        "https://ana:fake@p/w@git.invalid/acme/api.git",
        "https://git.invalid/acme/api.git?access_token=fake",
    ],
)
def test_every_spelling_of_a_remote_is_one_project(url):
    assert normalised_remote(url) == "git.invalid/acme/api"


@pytest.mark.parametrize("url", ["/srv/git/api.git", "../api", "file:///srv/api", "C:/repos/api", ""])
def test_a_local_path_is_no_remote(url):
    assert normalised_remote(url) is None


def test_worktrees_and_subfolders_belong_to_their_repository_and_namesakes_do_not(tmp_path):
    first = checkout(tmp_path / "a/api", "https://ana:fakepw@git.invalid/acme/api.git")
    second = checkout(tmp_path / "b/api", "git@git.invalid:globex/api.git")
    git(first, "worktree", "add", tmp_path / "feature")
    places = [first, first / "src/removed", tmp_path / "feature", tmp_path / "feature/src"]
    assert {project_of(place) for place in places} == {"git.invalid/acme/api"}
    assert project_of(second) == "git.invalid/globex/api"


def test_without_a_remote_the_project_is_the_main_checkout_or_the_folder(tmp_path):
    repository = checkout(tmp_path / "api")
    git(repository, "worktree", "add", tmp_path / "feature")
    assert project_of(tmp_path / "feature/src") == str(repository)
    assert project_of(tmp_path / "notes") == str(tmp_path / "notes")


def test_a_recorded_folder_is_not_looked_up_from_where_the_import_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(checkout(tmp_path / "api", "git@git.invalid:acme/api.git"))
    assert place_of("C:\\dev\\shop").project == "C:\\dev\\shop"
    assert place_of("/nowhere/shop", "git@git.invalid:acme/shop.git").project == "git.invalid/acme/shop"


def test_a_repository_can_name_itself_or_opt_out_with_its_worktrees(tmp_path):
    repository = checkout(tmp_path / "clients/api", "git@git.invalid:acme/api.git")
    git(repository, "worktree", "add", tmp_path / "feature")
    (repository / ".backstory.toml").write_bytes(b'\xef\xbb\xbfproject = "billing"\r\n')
    assert project_of(repository / "src") == project_of(tmp_path / "feature") == "billing"
    (tmp_path / "clients/.backstory.toml").write_text("capture = false")
    assert project_of(repository / "src") is project_of(tmp_path / "feature") is None


@pytest.mark.parametrize("text", ["captrue = false", 'capture = "no"', "capture: false", "project = 3"])
def test_a_mistake_in_the_settings_file_is_an_error(tmp_path, text):
    (tmp_path / ".backstory.toml").write_text(text)
    with pytest.raises(BackstoryError, match=r"\.backstory\.toml"):
        project_of(tmp_path)


@given(st.text(st.characters()) | st.text(min_size=500, max_size=600) | st.just("*"))
def test_any_name_becomes_an_id_that_the_server_takes(name):
    stored = storable_id(name)
    assert stored.strip() not in ("", "*")
    assert len(stored.encode()) <= 512
    assert all(ord(character) >= 32 for character in stored)
    assert storable_id(stored) == stored
    assert storable_id(name + "\0") != stored


def test_a_repository_keeps_its_project_as_it_moves_gains_a_remote_and_is_renamed(tmp_path):
    repository = checkout(tmp_path / "api")
    project = project_of(repository)
    repository = repository.rename(tmp_path / "billing")
    assert place_of(str(repository)) == (project, "unsaid", None)
    git(repository, "remote", "add", "origin", "git@git.invalid:acme/api.git")
    assert project_of(repository) == project
    git(repository, "remote", "set-url", "origin", "git@git.invalid:acme/billing.git")
    place = place_of(str(repository))
    assert place.project == project
    assert f"backstory projects merge {project} git.invalid/acme/billing" in place.join.advice
    assert project_of(checkout(tmp_path / "clone", "https://git.invalid/acme/billing")) == project
    assert project_of(checkout(tmp_path / "api")) != project


def test_a_fork_and_a_copy_of_a_template_are_projects_of_their_own(tmp_path):
    template = checkout(tmp_path / "starter", "git@git.invalid:them/starter.git")
    project_of(template)
    fork = shutil.copytree(template, tmp_path / "fork")
    git(fork, "remote", "set-url", "origin", "git@git.invalid:me/starter.git")
    assert place_of(str(fork)) == ("git.invalid/me/starter", "unsaid", None)
    git(template, "remote", "set-url", "origin", "git@git.invalid:me/shop.git")
    assert place_of(str(template)).project == "git.invalid/me/shop"
    assert place_of(str(template)).join == ("git.invalid/them/starter", "git.invalid/me/shop")


def test_a_worktree_that_is_gone_keeps_its_project_and_stays_private(tmp_path):
    repository = checkout(tmp_path / "api", "git@git.invalid:acme/api.git")
    (repository / ".backstory.toml").write_text("share = false")
    git(repository, "worktree", "add", tmp_path / "feature")
    before = place_of(str(tmp_path / "feature"))
    git(repository, "worktree", "remove", tmp_path / "feature")
    assert place_of(str(tmp_path / "feature/src")) == before == ("git.invalid/acme/api", "refused", None)


def test_a_renamed_folder_outside_git_gets_advice(tmp_path):
    (notes := tmp_path / "notes").mkdir()
    project_of(notes)
    assert place_of(str(notes.rename(tmp_path / "diary"))).join == (str(notes), str(tmp_path / "diary"))


@pytest.mark.parametrize(
    ("host", "real"),
    [
        *((alias, "git.invalid") for alias in ("work", "git.invalid-work", "home.git.invalid", "included")),
        ("tunnelled.invalid", "tunnelled.invalid"),
        ("unknown", "unknown"),
    ],
)
def test_an_ssh_alias_stands_for_its_host(machine, host, real):
    (machine.home / ".ssh/more").mkdir(parents=True)
    (machine.home / ".ssh/more/a").write_text('Host included\r\n\thostname = "git.invalid"\r\n')
    (machine.home / ".ssh/config").write_text(
        "Include more/*\nHost *work home.* # mine\n HostName git.invalid\nHost tunnelled.invalid\n HostName localhost\n"
    )
    assert (
        normalised_remote(f"git@{host}:acme/api") == normalised_remote(f"ssh://{host}/acme/api") == f"{real}/acme/api"
    )
    assert normalised_remote(f"https://{host}/acme/api") == f"{host}/acme/api"


def test_every_spelling_of_a_windows_path_is_one_project():
    drive = [r"c:\Users\ana\shop", r"\\?\C:\Users\ana\shop", "C:/Users/ana/shop/", r"C:\users\ANA\x\..\shop"]
    assert {place_of(spelling).project for spelling in drive} == {r"C:\Users\ana\shop"}
    assert place_of(r"\\?\UNC\files\code\shop").project == place_of(r"\\files\code\shop").project


def test_what_was_remembered_survives_a_first_remote_and_the_advice_joins_the_two(machine, ana):
    def run(*words, **options):
        return machine.run(*words, cwd=repository, **options)

    repository = checkout(machine.home / "api")
    run("remember", "Use pnpm.")
    git(repository, "remote", "add", "origin", "git@git.invalid:acme/api.git")
    start = {"hook_event_name": "SessionStart", "cwd": repository}
    first, second = (json.loads(run("hook", stdin=start).stdout) for _ in range(2))
    assert "Use pnpm." in second["hookSpecificOutput"]["additionalContext"] and "systemMessage" not in second
    command = shlex.split(first["systemMessage"].partition(": backstory ")[2])
    assert "Moved 0 sessions and 1 memory" in run(*command).stdout
    assert place_of(str(repository)) == ("git.invalid/acme/api", "unsaid", None)
    run("projects", "exclude", "git.invalid/other")
    assert run("projects").stdout == "-\t0\t0\t1\tgit.invalid/acme/api\nNot captured: git.invalid/other\n"


def test_a_change_that_this_machine_did_not_witness_gets_advice(machine, ana):
    (machine.home / ".ssh").mkdir()
    (machine.home / ".ssh/config").write_text("Host work\nHostName git.invalid\n")
    repository = checkout(machine.home / "api", "work:acme/api.git")
    for project in ("work/acme/api", r"c:\shop", "named"):
        machine.run("remember", "Use pnpm.", "--project", project)
    assert "projects merge work/acme/api git.invalid/acme/api" in machine.run("brief", cwd=repository).stderr
    joins = json.loads(machine.run("projects", "--json").stdout)["joins"]
    assert joins == [[r"c:\shop", r"C:\shop"], ["work/acme/api", "git.invalid/acme/api"]]
