"""Codex."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.connecting.agent import Agent, Change, Launch, Obstacle
from backstory.connecting.entries import (
    NETWORK_VARIABLES,
    READ_ONLY_TOOLS,
    SERVER_NAME,
    Hook,
    set_hooks,
    set_mcp_server,
)
from backstory.connecting.shells import for_usual_shell
from backstory.transcripts.locations import codex_folder

HOOKS = (
    Hook("SessionStart"),
    Hook("PostToolUse", matcher="Bash"),
    Hook("Stop"),
    Hook("SubagentStop"),
    Hook("PreCompact"),
    Hook("SessionEnd", timeout=3),  # Codex allows no more.
)
# Codex passes an MCP server only a few variables, and those that are asked for.
PASSED_ON = ("BACKSTORY_URL", "BACKSTORY_TOKEN", *NETWORK_VARIABLES)
# Codex starts a turn without the tools of a server that is not ready within a second, and the MCP SDK can take longer
# than that to import. Marking our server as required would also make it wait, but then Codex would not start at all
# once Backstory was moved. The odd figure tells our setting from a user's own.
GRACE, GRACE_MS = "mcp_optional_startup_grace_ms", 8001


class Codex(Agent):
    title = "Codex"
    harness = "codex"
    programs = ("codex",)
    next_step = "Codex skips new or changed hooks until you trust them: run /hooks there once."

    def folder(self) -> Path:
        return codex_folder()

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        def in_hooks(settings: Any) -> None:
            set_hooks(settings, HOOKS, launch and for_usual_shell(launch.hook))

        def in_config(config: Any) -> None:
            if launch:
                config.setdefault(GRACE, GRACE_MS)
            elif config.get(GRACE) == GRACE_MS:
                del config[GRACE]
            ours = config.get("mcp_servers", {}).get(SERVER_NAME, {})
            passed_on = list(dict.fromkeys([*ours.get("env_vars", ()), *PASSED_ON]))
            approved = {tool: {"approval_mode": "approve"} for tool in READ_ONLY_TOOLS} | dict(ours.get("tools", {}))
            entry = launch and launch.mcp_entry | {"env_vars": passed_on, "tools": approved}
            set_mcp_server(config, "mcp_servers", entry)

        return {self.folder() / "hooks.json": in_hooks, self.folder() / "config.toml": in_config}

    def obstacles(self) -> Iterator[Obstacle]:
        file = self.folder() / "config.toml"
        config = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
        if config.get("features", {}).get("hooks") is False:
            yield Obstacle("Its hooks are switched off.", f"Take `hooks = false` out of [features] in {file}.")
        # A hook's key is its file, its event and its place there, as in `/…/hooks.json:session_start:0:0`.
        states = config.get("hooks", {}).get("state", {})
        trusted = [key for key, state in states.items() if state.get("trusted_hash") and state.get("enabled", True)]
        events = (re.sub(r"\B(?=[A-Z])", "_", hook.event).lower() for hook in HOOKS)
        if not all(any(f"hooks.json:{event}:" in key for key in trusted) for event in events):
            yield Obstacle("It skips Backstory's hooks until you trust them.", "Run /hooks in Codex.")
        if config.get("mcp_servers", {}).get(SERVER_NAME, {}).get("enabled") is False:
            yield Obstacle("Backstory's tools are switched off.", f"Take `enabled = false` out of {file}.")
