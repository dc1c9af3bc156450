"""Cursor: the editor and its command line."""

import re
import sys
from glob import escape
from pathlib import Path
from typing import Any

from backstory.connecting.agent import Agent, Change, Json, Launch, after_command, context_in
from backstory.connecting.entries import Hook, set_allowed, set_hooks, set_mcp_server
from backstory.connecting.shells import for_usual_shell
from backstory.transcripts.locations import folder_from

HOOKS = (
    Hook("sessionStart"),
    Hook("postToolUseFailure", matcher="Shell"),
    Hook("stop"),
    Hook("subagentStop"),
    Hook("preCompact"),
    Hook("sessionEnd"),
)


class Cursor(Agent):
    title = "Cursor"
    harness = "cursor"
    programs = ("cursor", "cursor-agent")
    next_step = "Its next chat is captured, and opens with a brief. The editor may ask once before each tool runs."
    has_own_dialect = True

    def folder(self) -> Path:
        return Path.home() / ".cursor"

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        def in_hooks(settings: Any) -> None:
            if launch:
                settings.setdefault("version", 1)
            had_hooks = "hooks" in settings
            set_hooks(settings, HOOKS, launch and for_usual_shell(launch.hook), grouped=False)
            if had_hooks and settings.keys() == {"version"}:
                settings.clear()

        def in_servers(settings: Any) -> None:
            # The editor starts a server in the user's home, whichever folder is open.
            told = launch and launch._replace(mcp=[*launch.mcp, "--folder", "${workspaceFolder}"])
            set_mcp_server(settings, "mcpServers", told and {"type": "stdio", **told.mcp_entry})

        # These two lists are only added to. A new one would replace what the user has allowed in the editor's settings.
        def in_editors_permissions(settings: Any) -> None:
            set_allowed(settings.get("mcpAllowlist", []), "backstory:{}", wanted=bool(launch))

        def in_cli_config(settings: Any) -> None:
            set_allowed(settings.get("permissions", {}).get("allow", []), "Mcp(backstory:{})", wanted=bool(launch))

        return {
            self.folder() / "hooks.json": in_hooks,
            self.folder() / "mcp.json": in_servers,
            self.folder() / "permissions.json": in_editors_permissions,
            folder_from("CURSOR_CONFIG_DIR", self.folder()) / "cli-config.json": in_cli_config,
        }

    def heard(self, payload: Any) -> Any:
        event, chat = payload["hook_event_name"], payload.get("conversation_id") or payload.get("session_id")
        folder = payload.get("cwd") or next(iter(payload.get("workspace_roots") or ()), ".")
        heard = {
            "hook_event_name": event[:1].upper() + event[1:],
            "session_id": chat,
            "cwd": re.sub(r"\A/(?=[A-Za-z]:)", "", folder),  # On Windows it comes as /c:/…
        }
        match payload:
            case {"tool_input": {"command": str(command)}, "error_message": str(output)}:
                return after_command(heard, command, output, failed=True)
        return heard | {
            "transcript_path": payload.get("transcript_path") or self._transcript_of(str(chat)),
            "agent_transcript_path": payload.get("agent_transcript_path"),
        }

    def said(self, answer: Json) -> list[Json]:
        if notice := answer.get("systemMessage"):  # It has no field for the user, but lists this among hooks' output.
            print(notice, file=sys.stderr, flush=True)
        return [{"additional_context": context}] if (context := context_in(answer)) else []

    def _transcript_of(self, chat: str) -> str | None:
        """The command line leaves the path out."""
        projects, name = folder_from("CURSOR_DATA_DIR", self.folder()) / "projects", escape(chat)
        patterns = (f"*/agent-transcripts/{name}/{name}.jsonl", f"*/agent-transcripts/{name}.jsonl")
        return next((str(file) for pattern in patterns for file in projects.glob(pattern)), None)
