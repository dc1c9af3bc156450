"""Claude Code."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.connecting.agent import Agent, Change, Launch, Obstacle
from backstory.connecting.entries import Hook, section, set_allowed, set_hooks, set_mcp_server, setting_in
from backstory.connecting.shells import for_bash
from backstory.transcripts.locations import claude_folder

HOOKS = (
    Hook("SessionStart"),
    Hook("PostToolUseFailure", matcher="Bash"),
    Hook("Stop"),
    Hook("StopFailure"),  # It comes in place of Stop when an API error ends the turn.
    Hook("SubagentStop"),
    Hook("PreCompact"),
    Hook("SessionEnd", timeout=3),
)


class ClaudeCode(Agent):
    title = "Claude Code"
    harness = "claude-code"
    programs = ("claude",)

    def folder(self) -> Path:
        return claude_folder()

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        def in_settings(settings: Any) -> None:
            set_hooks(settings, HOOKS, launch and for_bash(launch.hook))  # On Windows it uses Git Bash.
            with section(settings, "permissions", {}) as permissions, section(permissions, "allow", []) as rules:
                set_allowed(rules, "mcp__backstory__{}", wanted=bool(launch))

        def in_state(state: Any) -> None:
            set_mcp_server(state, "mcpServers", launch and {"type": "stdio", **launch.mcp_entry})

        state_folder = self.folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        return {self.folder() / "settings.json": in_settings, state_folder / ".claude.json": in_state}

    def obstacles(self) -> Iterator[Obstacle]:
        if setting_in(file := self.folder() / "settings.json", "disableAllHooks"):
            yield Obstacle("Its hooks are switched off.", f"Take disableAllHooks out of {file}.")
