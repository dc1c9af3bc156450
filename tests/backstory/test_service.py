"""`backstory service`, with nothing on the PATH but stand-ins for the service managers."""

import os
import plistlib
import shlex
import shutil
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner

from backstory.cli import cli
from backstory.machine import autostart

SYSTEMD_ANALYZE = shutil.which("systemd-analyze")
STAND_IN = """#!/bin/sh
echo "$*" >> "$HOME/calls"
if [ -n "$REFUSE" ]; then case "$*" in *$REFUSE*) echo "Failed to connect to bus" >&2; exit 1;; esac; fi
case "$*" in
    *" enable --now"*|bootstrap*) echo running > "$HOME/state";;
    *" disable --now"*|bootout*) echo stopped > "$HOME/state";;
    *is-active*|print*) read state < "$HOME/state"; echo "state = $state"; [ "$1" = print -o "$state" = running ];;
esac
"""
MANAGERS = [autostart.Systemd, autostart.Launchd]


@pytest.fixture
def user(tmp_path, monkeypatch):
    folder = tmp_path / "a user, 100%"
    (folder / "bin").mkdir(parents=True)
    for name in ("systemctl", "launchctl"):
        (folder / "bin" / name).write_text(STAND_IN)
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"))
    monkeypatch.setenv("BACKSTORY_HOME", str(folder / 'the "$HOME" of it'))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def manager(request, user, monkeypatch):
    manager = request.param()
    monkeypatch.setattr("backstory.cli.server.service.service_manager", lambda: manager)
    return manager


def service(*words, **env):
    return CliRunner().invoke(cli, ["service", *words], env=env)


def written(manager):
    return sorted(manager.definition.parent.glob("*"))


@pytest.mark.parametrize("manager", MANAGERS, indirect=True)
def test_a_service_is_installed_replaced_and_removed(manager, user):
    assert "not installed" in service("status").output

    assert service("install").exit_code == service("install", "--port", "9001").exit_code == 0
    assert "9001" in manager.definition.read_text()
    assert {stat.S_IMODE(path.stat().st_mode) for path in written(manager)} == {0o600}
    assert service("status").exit_code == 0

    (user / "state").write_text("spawn scheduled\n")
    stopped = service("status")
    assert (stopped.exit_code, "not running" in stopped.output, manager.log in stopped.output) == (1, True, True)

    assert "removed" in service("uninstall").output
    assert (written(manager), (user / "state").read_text()) == ([], "stopped\n")
    assert service("uninstall").output == "No service is installed.\n"


@pytest.mark.parametrize("manager", [autostart.Systemd], indirect=True)
def test_the_unit_runs_up_with_the_shells_settings(manager, user):
    env = {"BACKSTORY_OBJECTS": "objects", "BACKSTORY_FLOWER_PASSWORD": 'a"b\\c$d%efg', "BACKSTORY_TOKEN": "mine"}
    assert service("install", "--flower", **env, UNRELATED_KEY="theirs").exit_code == 0

    unit = dict(line.split("=", 1) for line in manager.definition.read_text().splitlines() if "=" in line)
    command = shlex.split(unit["ExecStart"].replace("%%", "%").replace("$$", "$"))
    assert command[4:] == ["up", "--home", os.environ["BACKSTORY_HOME"], "--port", "8790", "--flower"]
    assert subprocess.run([*command, "--help"], capture_output=True).returncode == 0
    carried = dict(word.split("=", 1) for word in shlex.split(manager.definition.with_suffix(".env").read_text()))
    assert carried["BACKSTORY_OBJECTS"] == str(user / "objects")
    assert carried["BACKSTORY_FLOWER_PASSWORD"] == env["BACKSTORY_FLOWER_PASSWORD"]
    assert not {"BACKSTORY_TOKEN", "UNRELATED_KEY"} & set(carried)
    if SYSTEMD_ANALYZE:
        verdict = subprocess.run([SYSTEMD_ANALYZE, "verify", manager.definition], capture_output=True, text=True)
        assert verdict.returncode == 0, verdict.stderr
        assert "backstory.service:" not in verdict.stderr


@pytest.mark.parametrize("manager", [autostart.Launchd], indirect=True)
def test_the_launch_agent_runs_up_with_the_shells_settings(manager, user):
    assert service("install", BACKSTORY_FLOWER_PASSWORD="<a&b>cdefg").exit_code == 0

    agent = plistlib.loads(manager.definition.read_bytes())
    assert agent["ProgramArguments"][:5] == [sys.executable, "-P", "-m", "backstory", "up"]
    assert agent["EnvironmentVariables"]["BACKSTORY_FLOWER_PASSWORD"] == "<a&b>cdefg"
    assert f"bootstrap gui/{os.getuid()} {manager.definition}" in (user / "calls").read_text()


@pytest.mark.parametrize("manager", MANAGERS, indirect=True)
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"REFUSE": "enable"}, "Failed to connect to bus"),
        ({"PATH": "/nowhere"}, "ctl on the PATH"),
        ({"BACKSTORY_PROT": "1"}, "did you mean BACKSTORY_PORT"),
    ],
)
def test_an_install_that_fails_says_why_and_leaves_nothing(manager, env, cause):
    failed = service("install", **env)

    assert (failed.exit_code, cause in failed.output, written(manager)) == (1, True, [])


@pytest.mark.parametrize("manager", [autostart.Systemd], indirect=True)
def test_a_service_that_goes_on_running_is_not_called_removed(manager):
    service("install")

    assert service("uninstall", REFUSE="disable").exit_code == 1
    assert manager.is_installed()


def test_uninstalling_backstory_asks_no_manager_unless_there_is_a_service(user):
    assert autostart.remove_service() is False
    assert not (user / "calls").exists()

    service("install")
    assert autostart.remove_service() is True
