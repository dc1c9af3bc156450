import contextlib
import json
import os
import pty
import subprocess

import pytest
from click.testing import CliRunner

from backstory import Client
from backstory.cli import cli
from tests.support.deployment import Deployment
from tests.support.installation import BACKSTORY


@pytest.fixture
def ana(api):
    return api()


@pytest.fixture(scope="session")
def api_alone(stack):
    """One API process, with no worker behind it and no model to load."""
    with contextlib.closing(Deployment(stack, "alone")) as deployment:
        deployment.start("api", env={"BACKSTORY_LOCAL_MODEL": deployment.user_home})
        yield deployment


@pytest.fixture
def client(ana):
    with Client(ana.url, ana.token) as client:
        yield client


@pytest.fixture
def folder(tmp_path, monkeypatch, ana):
    """Ana works in a folder of the project `api`, with her server in the environment."""
    folder = tmp_path / "checkout"
    folder.mkdir()
    (folder / ".backstory.toml").write_text('project = "api"')
    monkeypatch.chdir(folder)
    settings = {"BACKSTORY_URL": ana.url, "BACKSTORY_TOKEN": ana.token, "BACKSTORY_HOME": str(tmp_path / "home")}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def run(folder):
    """Run a command as a pipe sees it. With `--json`, return what it printed, parsed."""

    def run(*args, exits=0, caller=None, input=None):
        env = {"BACKSTORY_URL": caller.url, "BACKSTORY_TOKEN": caller.token} if caller else None
        result = CliRunner().invoke(cli, list(map(str, args)), env=env, input=input, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return json.loads(result.stdout) if "--json" in args else result

    return run


@pytest.fixture
def in_terminal(folder):
    """Run the real program on a pseudo-terminal, and return all that it showed."""

    def run(*args, typed=""):
        ours, theirs = pty.openpty()
        env = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "100", "TZ": "Asia/Tokyo"}
        with subprocess.Popen([BACKSTORY, *args], stdin=theirs, stdout=theirs, stderr=theirs, env=env):
            os.close(theirs)
            os.write(ours, typed.encode())
            shown = b""
            try:
                while chunk := os.read(ours, 65536):
                    shown += chunk
            except OSError:  # how Linux says that the program has ended
                pass
        os.close(ours)
        return shown.decode().replace("\r\n", "\n")

    return run
