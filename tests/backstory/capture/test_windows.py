"""The client's side, without what only POSIX systems have."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backstory.connecting import shells
from tests.support.transcripts import line, write


@pytest.fixture
def windows(machine, tmp_path):
    (folder := tmp_path / "site").mkdir()
    shutil.copy(Path(__file__).parents[2] / "support/like_windows.py", folder / "sitecustomize.py")
    # Windows has no database of time zones, and gives a pipe its old code page.
    machine.env |= {"PYTHONPATH": str(folder), "PYTHONTZPATH": "", "PYTHONIOENCODING": "cp1252"}
    return machine


def test_a_teammate_logs_in_connects_is_captured_and_searches(windows, api, tmp_path, wait_until):
    def run(*words, stdin=""):
        result = windows.run(*words, stdin=stdin)
        assert (result.returncode, result.stderr.count("backstory hook:")) == (0, 0), result.stdout + result.stderr
        return result.stdout

    caller = api()
    run("login", caller.url, "--token", caller.token)
    run("connect", "claude")
    run("import", write(tmp_path / "s0.jsonl", line("user", "The herons nest in 東京", session="s0")))
    file = write(tmp_path / "s1.jsonl", line("user", "Feed the storks"))
    # PowerShell puts a byte order mark before what it pipes.
    run("hook", stdin="\ufeff" + json.dumps({"hook_event_name": "SessionEnd", "transcript_path": str(file)}))
    wait_until(lambda: "storks" in caller.post("/v2/brief", project_id="/nowhere/shop").json()["text"])
    assert "storks" in run("hook", stdin={"hook_event_name": "SessionStart", "cwd": "/nowhere/shop"})
    caller.settle()
    assert "東京" in run("search", "herons", "--until", "today")
    windows.env["PATH"] = ""
    assert "MCP server is answered" in run("doctor")
    wait_until(lambda: not windows.uploaders())
    assert "Traceback" not in (windows.state / "capture/hooks.log").read_text()


def test_every_module_of_the_client_can_be_imported_and_finds_its_home(windows):
    program = """
import importlib, pkgutil, backstory
for module in pkgutil.walk_packages(backstory.__path__, "backstory."):
    if not module.name.startswith(("backstory.cli.server.", "backstory.mcp.wsgi")):
        importlib.import_module(module.name)
home = backstory.machine.home
print(home.sys.platform, home.default_home().name, home.stack_is_running())
"""
    result = subprocess.run([sys.executable, "-c", program], env=windows.env, capture_output=True, text=True)
    assert result.stdout == "win32 backstory False\n", result.stderr


@pytest.mark.parametrize(
    ("words", "powershell", "bash"),
    [
        ([r"C:\Py\python.exe", "-P"], "C:/Py/python.exe -P", "C:/Py/python.exe -P"),
        ([r"C:\A B\python.exe", "-P"], "& 'C:/A B/python.exe' -P", "'C:/A B/python.exe' -P"),
        (["py", r"C:\O'N $x"], "& py 'C:/O''N $x'", "py 'C:/O'\"'\"'N $x'"),
        (["py", "C:\\O’N"], "& py 'C:/O’’N'", "py 'C:/O’N'"),
    ],
)
def test_a_hooks_command_is_quoted_for_the_shell_that_runs_it(monkeypatch, words, powershell, bash):
    monkeypatch.setattr(sys, "platform", "win32")
    assert (shells.for_usual_shell(words), shells.for_bash(words)) == (powershell, bash)
