"""What each agent's settings need: hooks, and the MCP server."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from backstory.connecting.settings_files import Edit, edit_of
from backstory.machine.home import home_folder
from backstory.transcripts.locations import claude_folder, codex_folder

SERVER_NAME = "backstory"
# By its full path, as an agent's PATH seldom has our virtual environment. -P keeps the agent's folder off sys.path.
BACKSTORY = (sys.executable, "-P", "-m", "backstory")
# The time-outs are in seconds. Codex allows 3 at the end of a session.
EVENTS = {"SessionStart": 10, "Stop": 10, "SubagentStop": 10, "PreCompact": 10, "SessionEnd": 3}

_OUR_HOOK = re.compile(r"(?:^|[\s/])backstory['\"]? hook(?: --(?:home|server) .*)?$")


@dataclass
class Agent:
    title: str
    hooks_file: Callable[[], Path]
    mcp_file: Callable[[], Path]
    mcp_table: str
    mcp_fields: dict[str, str]
    next_step: str
    events: dict[str, int]


AGENTS = {
    "claude": Agent(
        title="Claude Code",
        hooks_file=lambda: claude_folder() / "settings.json",
        mcp_file=lambda: (claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json",
        mcp_table="mcpServers",
        mcp_fields={"type": "stdio"},
        next_step="Its next session is captured, and opens with a brief.",
        events=EVENTS | {"StopFailure": 10},  # It comes in place of Stop when an API error ends the turn.
    ),
    "codex": Agent(
        title="Codex",
        hooks_file=lambda: codex_folder() / "hooks.json",
        mcp_file=lambda: codex_folder() / "config.toml",
        mcp_table="mcp_servers",
        mcp_fields={},
        next_step="Codex skips new hooks until you trust them: run /hooks there once.",
        events=EVENTS,
    ),
}


def edits_to_connect(name: str, server: dict[str, str]) -> list[Edit]:
    """`server` holds BACKSTORY_URL and BACKSTORY_TOKEN, or nothing for the local stack."""
    command, environment = [*BACKSTORY, "hook"], dict(server)
    if os.environ.get("BACKSTORY_HOME"):
        command += ["--home", str(home_folder())]
        environment["BACKSTORY_HOME"] = str(home_folder())
    if server:
        # On the command line, the token would show in every process listing.
        command += ["--server", str(_server_file(name))]
    mcp = {**AGENTS[name].mcp_fields, "command": BACKSTORY[0], "args": [*BACKSTORY[1:], "mcp"]}
    return _edits(name, shlex.join(command), mcp | {"env": environment} if environment else mcp, server)


def edits_to_disconnect(name: str) -> list[Edit]:
    return _edits(name, None, None, {})


def _server_file(name: str) -> Path:
    return home_folder() / f"{name}-server.json"


def _edits(name: str, command: str | None, mcp: dict[str, Any] | None, server: dict[str, str]) -> list[Edit]:
    agent = AGENTS[name]
    edits = [
        edit_of(_server_file(name), partial(_replace, server)),
        edit_of(agent.hooks_file(), partial(_set_hooks, command, agent.events)),
        edit_of(agent.mcp_file(), partial(_set_mcp_server, agent.mcp_table, mcp)),
    ]
    return [edit for edit in edits if edit]


def _replace(content: dict[str, str], settings: Any) -> None:
    settings.clear()
    settings.update(content)


def _set_hooks(command: str | None, timeouts: dict[str, int], settings: Any) -> None:
    """Leave exactly one hook of ours on each event, or none without a command."""
    events = settings.get("hooks", {})
    had_events = bool(events)
    for event in dict.fromkeys([*events, *timeouts]):
        groups = events.get(event, [])
        wanted = command and event in timeouts
        ours = [(group, hook) for group in groups for hook in group.get("hooks", []) if _is_ours(hook)]
        for group, hook in ours[1:] if wanted else ours:
            group["hooks"].remove(hook)
            if not group["hooks"]:
                groups.remove(group)
        if wanted and ours:
            ours[0][1]["command"] = command
        elif wanted:
            events[event] = [*groups, {"hooks": [{"type": "command", "command": command, "timeout": timeouts[event]}]}]
        elif ours and not groups:
            del events[event]
    if events:
        settings["hooks"] = events
    elif had_events:
        del settings["hooks"]


def _is_ours(hook: Any) -> bool:
    return bool(_OUR_HOOK.search(hook.get("command", "")))


def _set_mcp_server(table: str, mcp: dict[str, Any] | None, settings: Any) -> None:
    ours = settings.get(table, {}).get(SERVER_NAME)
    if mcp and ours and "command" in ours:
        # The user may have added to our entry, with a time-out or a list of allowed tools.
        ours.update({field: value for field, value in mcp.items() if ours.get(field) != value})
        if "env" not in mcp:
            ours.pop("env", None)
    elif mcp and table in settings:
        settings[table][SERVER_NAME] = mcp
    elif mcp:
        settings[table] = {SERVER_NAME: mcp}
    elif ours is not None:
        del settings[table][SERVER_NAME]
        if not settings.get(table):
            settings.pop(table, None)
