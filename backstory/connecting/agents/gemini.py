"""Gemini CLI. It is connected by an extension, since its settings may hold comments, which an edit would lose."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.connecting.agent import Agent, Change, Json, Launch, Obstacle, after_command
from backstory.connecting.entries import READ_ONLY_TOOLS, SERVER_NAME, Hook, as_json, set_hooks, setting_in
from backstory.connecting.shells import for_usual_shell
from backstory.transcripts.locations import gemini_folder

MILLISECONDS = 10_000
HOOKS = (
    Hook("SessionStart", MILLISECONDS),
    Hook("AfterTool", MILLISECONDS, matcher="run_shell_command"),
    Hook("AfterAgent", MILLISECONDS),
    Hook("SessionEnd", MILLISECONDS),
)
# An extension may not allow its own tools.
POLICY = f"""\
# Written by `backstory connect`.
[[rule]]
mcpName = "{SERVER_NAME}"
toolName = {json.dumps(READ_ONLY_TOOLS)}
decision = "allow"
priority = 10
"""


class GeminiCli(Agent):
    title = "Gemini CLI"
    harness = "gemini-cli"
    programs = ("gemini",)
    has_own_dialect = True

    def folder(self) -> Path:
        return gemini_folder()

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        def in_hooks(settings: Any) -> None:
            set_hooks(settings, HOOKS, launch and for_usual_shell(launch.hook))

        extension = self.folder() / "extensions" / SERVER_NAME
        manifest = launch and {"name": SERVER_NAME, "version": "1.0.0", "mcpServers": {SERVER_NAME: launch.mcp_entry}}
        return {
            extension / "hooks" / "hooks.json": in_hooks,
            extension / "gemini-extension.json": as_json(manifest) if manifest else "",
            self.folder() / "policies" / f"{SERVER_NAME}.toml": POLICY if launch else "",
        }

    def obstacles(self) -> Iterator[Obstacle]:
        if setting_in(file := self.folder() / "settings.json", "hooksConfig", "enabled") is False:
            yield Obstacle("Its hooks are switched off.", f"Set hooksConfig.enabled to true in {file}.")

    def heard(self, payload: Any) -> Any:
        match payload:
            case {"tool_input": {"command": str(command)}, "tool_response": {"llmContent": str(output)}}:
                return after_command(payload, command, output, failed=bool(re.search(r"^Exit Code: ", output, re.M)))
        return payload

    def said(self, answer: Json) -> list[Json]:
        if (output := answer.get("hookSpecificOutput")) and output["hookEventName"] != "SessionStart":
            return [answer | {"hookSpecificOutput": output | {"hookEventName": "AfterTool"}}]
        return [answer]
