import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backstory.errors import BackstoryError
from backstory.machine.projects import normalised_remote, project_of, recorded_project, storable_id


def git(folder, *args):
    isolated = {"HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1", "PATH": "/usr/bin:/usr/local/bin:/bin"}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, args)], cwd=folder, env=isolated, check=True, capture_output=True)


def checkout(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "First")
    if remote:
        git(folder, "remote", "add", "fork", "git@git.invalid:other/fork.git")
        git(folder, "remote", "add", "origin", remote)
    return folder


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
    assert recorded_project("C:\\dev\\shop") == "C:\\dev\\shop"
    assert recorded_project("/nowhere/shop", "git@git.invalid:acme/shop.git") == "git.invalid/acme/shop"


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
