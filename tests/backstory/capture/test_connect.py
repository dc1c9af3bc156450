import json
import subprocess
import tomllib

import pytest

from backstory.cli.connect import NAMES
from backstory.connecting.entries import READ_ONLY_TOOLS
from backstory.mcp import tools
from tests.support.transcripts import line, write

THEIR_SETTINGS = {
    "model": "größer",
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say backstory hook done"}]}], "PreToolUse": []},
}
THEIR_CONFIG = (
    '# Mine\nmodel = "m"  # the quick one\n\n[mcp_servers.notes]\ncommand = "notes"\n\n[tui]\ntheme = "dark"\n'
)


def files_of(machine):
    return {path: path.read_bytes() for path in machine.home.rglob("*") if path.is_file()}


def commands_in(file):
    events = json.loads(file.read_bytes())["hooks"]
    return {name: [hook["command"] for group in groups for hook in group["hooks"]] for name, groups in events.items()}


@pytest.mark.parametrize("agent", NAMES)
def test_connect_can_be_repeated_and_remove_leaves_no_trace(machine, agent):
    preview = machine.run("connect", agent, "--dry-run").stdout
    assert "sessionstart" in preview.lower() and "Nothing changed" in preview
    assert files_of(machine) == {}
    summary = machine.run("connect", agent).stdout.splitlines()
    connected = files_of(machine)
    assert connected and set(summary[:-3]) == {f"Created {path}" for path in connected}
    assert "already connected" in machine.run("connect", agent).stdout
    assert files_of(machine) == connected
    assert "disconnected" in machine.run("connect", agent, "--remove").stdout
    assert files_of(machine) == {}


def test_claudes_other_settings_are_not_disturbed(machine):
    linked = machine.home / "dotfiles.json"
    linked.write_bytes((json.dumps(THEIR_SETTINGS, indent="\t", ensure_ascii=False) + "\n").encode("utf-8-sig"))
    linked.chmod(0o640)
    settings = machine.home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.symlink_to(linked)
    state = machine.home / ".claude.json"
    state.write_text(json.dumps({"history": "\ud83d", "mcpServers": {"notes": {"command": "notes"}}}, indent=2))
    before = files_of(machine)

    machine.run("connect", "claude")
    assert (settings.is_symlink(), linked.stat().st_mode & 0o777) == (True, 0o640)
    commands = commands_in(settings)
    assert commands["Stop"] == ["say backstory hook done", *commands["SessionEnd"]]
    assert commands["StopFailure"] == commands["SessionEnd"]
    assert "UserPromptSubmit" not in commands
    assert json.loads(state.read_text())["mcpServers"]["backstory"]["args"][-2:] == ["backstory", "mcp"]

    machine.run("connect", "claude", "--remove")
    assert files_of(machine) == before


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_codexs_comments_and_other_servers_are_not_disturbed(machine, line_end):
    config = machine.home / ".codex/config.toml"
    config.parent.mkdir()
    config.write_text(THEIR_CONFIG, newline=line_end)
    before = config.read_bytes()
    assert "/hooks" in machine.run("connect", "codex").stdout
    settings = tomllib.loads(config.read_bytes().decode())
    assert settings["mcp_servers"].pop("backstory")["env"] == {"BACKSTORY_HOME": str(machine.state)}
    assert settings.pop("mcp_optional_startup_grace_ms") > 1000
    assert settings == tomllib.loads(THEIR_CONFIG)
    machine.run("connect", "codex", "--remove")
    assert config.read_bytes() == before


@pytest.mark.parametrize("text", ['{"model": ', "[]", '{"mcpServers": 3}'])
def test_a_file_that_is_not_understood_stops_every_change(machine, text):
    write(machine.home / ".claude.json", text)
    before = files_of(machine)
    result = machine.run("connect", "claude")
    assert result.returncode == 1
    assert ".claude.json" in result.stderr and "nothing was changed" in result.stderr
    assert files_of(machine) == before


def test_the_installed_hook_reaches_a_teams_server_and_the_token_stays_private(machine, api, tmp_path, wait_until):
    caller = api()
    machine.state = tmp_path / "it's a $HOME"
    machine.env["BACKSTORY_HOME"] = str(machine.state)
    assert "unauthenticated" in machine.run("connect", "claude", "--url", caller.url, "--token", "wrong").stderr
    assert files_of(machine) == {}

    machine.run("connect", "claude")
    result = machine.run("connect", "claude", "--url", caller.url, "--token", caller.token)
    assert caller.token not in result.stdout
    holders = [path for path in tmp_path.rglob("*.json") if caller.token in path.read_text()]
    assert {(path.name, path.stat().st_mode & 0o777) for path in holders} == {("login.json", 0o600)}
    assert machine.run("import", "--sample").returncode == 0

    (command,) = commands_in(machine.home / ".claude/settings.json")["Stop"]
    write(machine.home / "backstory.py", "raise SystemExit('a file in the project was run')")
    payload = {"hook_event_name": "Stop", "transcript_path": str(write(tmp_path / "s1.jsonl", line("user", "Hi")))}
    bare = {"HOME": str(machine.home)}
    subprocess.run(command, shell=True, env=bare, cwd=machine.home, input=json.dumps(payload).encode(), check=True)
    wait_until(lambda: caller.sessions("tools/session_get", session_uid="s1").get("session"))


def test_a_token_without_a_url_is_that_agents_alone(machine, api, tmp_path):
    local, agent = api(), api("agent")
    write(machine.state / "stack.json", {"url": local.url, "token": local.token, "settings": {}})
    preview = machine.run("connect", "codex", "--token", agent.token, "--dry-run").stdout
    assert "BACKSTORY_TOKEN" in preview and agent.token not in preview
    machine.run("connect", "codex", "--token", agent.token)
    holders = [path for path in tmp_path.rglob("*.*") if path.is_file() and agent.token.encode() in path.read_bytes()]
    assert {(path.name, path.stat().st_mode & 0o777) for path in holders} == {
        ("config.toml", 0o600),
        ("codex-server.json", 0o600),
    }
    machine.run("connect", "codex", "--remove")
    assert not any(path.exists() for path in holders)


def test_without_a_name_every_installed_agent_is_connected_even_if_one_cannot_be(machine):
    machine.env["PATH"] = ""
    assert "No agent was found" in machine.run("connect").stderr
    write(machine.home / ".codex/config.toml", "model = ")
    for folder in (".claude", ".gemini"):
        (machine.home / folder).mkdir()
    before = files_of(machine)
    result = machine.run("connect")
    assert (result.returncode, "Codex" in result.stderr, "config.toml" in result.stderr) == (1, True, True)
    assert [text.partition(" is connected")[0] for text in result.stdout.splitlines() if " is connected" in text] == [
        "Claude Code",
        "Gemini CLI",
    ]
    machine.run("connect", "--remove")
    assert files_of(machine) == before
    assert list((machine.home / ".gemini").iterdir()) == []


def test_only_the_tools_that_read_are_allowed_without_a_prompt(machine):
    assert set(READ_ONLY_TOOLS) == {tool.__name__ for tool in tools.READING}
    settings = write(machine.home / ".claude/settings.json", {"permissions": {"allow": ["Bash(ls)"]}})
    machine.run("connect", "claude")
    allowed = json.loads(settings.read_text())["permissions"]["allow"]
    assert allowed == ["Bash(ls)", *(f"mcp__backstory__{tool}" for tool in READ_ONLY_TOOLS)]
    machine.run("connect", "claude", "--remove")
    assert json.loads(settings.read_text()) == {"permissions": {"allow": ["Bash(ls)"]}}
