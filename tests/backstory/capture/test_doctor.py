"""`doctor` and `uninstall`."""

import json
import os
import pty
import subprocess

import pytest

from tests.support.installation import BACKSTORY
from tests.support.transcripts import line, write


@pytest.fixture
def teammate(machine, api):
    machine.env["PATH"] = ""  # No agent is installed, other than by its folder.
    caller = api()
    machine.run("login", caller.url, "--token", caller.token)
    return machine


def remedies(machine):
    result = machine.run("doctor", "--json")
    found = [finding["remedy"] for finding in json.loads(result.stdout)["findings"] if finding["remedy"]]
    assert result.returncode == bool(found)
    return " ".join(found)


def test_doctor_names_each_remedy_until_all_is_well(teammate):
    transcript = write(teammate.home / ".claude/projects/shop/s1.jsonl", line("user", "Hi"))
    os.utime(transcript, (0, 0))
    assert "backstory connect claude" in remedies(teammate)
    write(teammate.home / ".claude/settings.json", {"disableAllHooks": True})
    teammate.run("connect")
    found = remedies(teammate)
    assert "disableAllHooks" in found and "backstory import" in found

    write(teammate.home / ".claude/settings.json", {})
    assert "backstory connect claude" in remedies(teammate)
    teammate.run("connect")
    teammate.run("import")
    report = teammate.run("doctor").stdout
    assert "MCP server is answered" in report and report.endswith("All is well.\n")


def test_doctor_tells_a_missing_stack_from_a_revoked_token(teammate):
    login = json.loads((teammate.state / "login.json").read_text())
    write(teammate.state / "login.json", login | {"token": "revoked"})
    assert "backstory login" in remedies(teammate)
    teammate.run("logout")
    assert "backstory service install" in remedies(teammate)


def test_uninstall_leaves_no_setting_behind_and_deletes_data_only_when_told(teammate):
    for agent in ("claude", "codex", "cursor"):
        teammate.run("connect", agent)
    teammate.run("import", "--sample")
    assert "The data stays" in teammate.run("uninstall", stdin="y\n").stdout
    assert not any(path.is_file() for path in teammate.home.rglob("*"))
    assert not (teammate.state / "login.json").exists() and any(teammate.state.glob("capture/sent-*"))

    theirs = write(teammate.state / "thesis.txt", "Mine")
    assert "thesis.txt" in teammate.run("uninstall", "--delete-data").stderr
    theirs.unlink()
    assert teammate.run("uninstall", "--delete-data").returncode == 0
    assert not teammate.state.exists()


def test_on_a_terminal_uninstall_says_what_an_export_leaves_out_before_it_asks(machine):
    machine.state.mkdir()
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(b"y\n")
        printed = subprocess.check_output([BACKSTORY, "uninstall"], env=machine.env, stdin=stdin, text=True)
    assert "leaves out other people's private ones" in printed.partition("Delete it for good?")[0]
    assert not machine.state.exists()
