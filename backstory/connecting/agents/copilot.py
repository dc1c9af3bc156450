"""Copilot CLI. Where an event is named as Claude Code's is, its hook is given much the same fields."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backstory.connecting.agent import Agent, Change, Json, Launch, Obstacle, after_command, context_in
from backstory.connecting.entries import SERVER_NAME, Hook, as_json, set_mcp_server, setting_in
from backstory.connecting.shells import for_bash, for_powershell
from backstory.transcripts.locations import copilot_folder

HOOKS = (
    Hook("SessionStart"),
    Hook("PostToolUse", matcher="Bash"),
    Hook("Stop"),
    Hook("PreCompact"),
    Hook("SessionEnd"),
)


class CopilotCli(Agent):
    title = "Copilot CLI"
    harness = "copilot-cli"
    programs = ("copilot",)
    has_own_dialect = True

    def folder(self) -> Path:
        return copilot_folder()

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        def in_servers(settings: Any) -> None:
            chosen = settings.get("mcpServers", {}).get(SERVER_NAME, {}).get("tools", ["*"])
            set_mcp_server(settings, "mcpServers", launch and {"type": "stdio", **launch.mcp_entry, "tools": chosen})

        return {
            self.folder() / "hooks" / f"{SERVER_NAME}.json": _hooks_file(launch.hook) if launch else "",
            self.folder() / "mcp-config.json": in_servers,
        }

    def obstacles(self) -> Iterator[Obstacle]:
        if setting_in(file := self.folder() / "settings.json", "disableAllHooks"):
            yield Obstacle("Its hooks are switched off.", f"Take disableAllHooks out of {file}.")

    def heard(self, payload: Any) -> Any:
        match payload:
            case {"tool_input": {"command": str(command)}, "tool_result": {"text_result_for_llm": str(output)}}:
                failed = bool(re.search(r"exit code (?!0>)-?\d+>\s*\Z", output[-100:]))
                return after_command(payload, command, output, failed=failed)
            case {"session_id": str(session)} if not payload.get("transcript_path"):  # as when the session ends
                return payload | {"transcript_path": str(self.folder() / "session-state" / session / "events.jsonl")}
        return payload

    def said(self, answer: Json) -> list[Json]:
        notices = [{"type": "progress", "message": notice} for notice in answer.get("systemMessage", "").splitlines()]
        return [*notices, {"additionalContext": context}] if (context := context_in(answer)) else notices


def _hooks_file(command: list[str]) -> str:
    entry = {"type": "command", "bash": for_bash(command), "powershell": for_powershell(command)}
    events = {hook.event: [entry | hook.matching | {"timeoutSec": hook.timeout}] for hook in HOOKS}
    return as_json({"version": 1, "hooks": events})
