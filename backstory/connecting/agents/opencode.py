"""OpenCode. It has plugins in place of hooks, so ours runs `backstory hook`, and adds the MCP server too."""

import json
from pathlib import Path
from typing import Any

from backstory.connecting.agent import Agent, Change, Launch, after_command
from backstory.connecting.entries import SERVER_NAME
from backstory.machine.home import capture_folder
from backstory.transcripts.locations import OPENCODE_POINTER, folder_from

PLUGIN = """\
// Written by `backstory connect`, which replaces this file whole.
import { spawn } from "node:child_process"

const launch = LAUNCH

export const Backstory = async ({ client, directory }) => {
  // It never fails: an error in a plugin would end the user's turn.
  const hook = (hook_event_name, session_id, fields) =>
    new Promise((resolve, reject) => {
      const options = { stdio: ["pipe", "pipe", "ignore"], timeout: 10000, windowsHide: true }
      const child = spawn(launch.hook[0], launch.hook.slice(1), options)
      const chunks = []
      child.on("error", reject).on("close", () => resolve(Buffer.concat(chunks).toString()))
      child.stdout.on("data", (chunk) => chunks.push(chunk))
      child.stdin.on("error", reject).end(JSON.stringify({ hook_event_name, session_id, cwd: directory, ...fields }))
    })
      .then((output) => JSON.parse(output || "{}"))
      .catch((error) => ({ systemMessage: `Backstory's hook failed (${error.message}). Run backstory doctor.` }))
      .then(({ systemMessage: message, hookSpecificOutput }) => {
        if (message) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
        return hookSpecificOutput?.additionalContext
      })
  // The system prompt is made anew for each request. A brief that changed would spoil the model's cache.
  const briefs = new Map()

  return {
    config: async (config) => {
      const ours = { type: "local", command: launch.mcp, environment: launch.environment }
      config.mcp = { backstory: ours, ...config.mcp }
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return
      if (!briefs.has(sessionID)) briefs.set(sessionID, hook("SessionStart", sessionID))
      const brief = await briefs.get(sessionID)
      if (brief) system.push(brief)
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const { output, metadata: { exit } = {} } = result ?? {}
      if (tool !== "bash" || !exit) return
      const hint = await hook("PostToolUse", sessionID, { command: args.command, output, exit })
      if (hint) result.output += `\\n${hint}`
    },
    event: async ({ event }) => {
      if (event.type === "session.idle") await hook("Stop", event.properties.sessionID)
    },
    dispose: async () => {
      await Promise.all([...briefs.keys()].map((session) => hook("SessionEnd", session)))
    },
  }
}
"""


class OpenCode(Agent):
    title = "OpenCode"
    harness = "opencode"
    programs = ("opencode",)
    has_own_dialect = True

    def folder(self) -> Path:
        return folder_from("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"

    def changes(self, launch: Launch | None) -> dict[Path, Change]:
        plugin = PLUGIN.replace("LAUNCH", json.dumps(launch._asdict())) if launch else ""
        return {self.folder() / "plugins" / f"{SERVER_NAME}.js": plugin}

    def heard(self, payload: Any) -> Any:
        match payload:
            case {"command": str(command), "output": str(output)}:
                return after_command(payload, command, output, failed=bool(payload.get("exit")))
            case {"hook_event_name": "Stop" | "SessionEnd", "session_id": str(session)}:
                return payload | {"transcript_path": str(_pointer_to(session))}
        return payload


def _pointer_to(session: str) -> Path:
    """Stands in for a transcript. Naming the database would send every earlier session too, which nobody asked for."""
    pointer = (capture_folder() / "opencode" / "session").with_name(session + OPENCODE_POINTER)
    pointer.parent.mkdir(exist_ok=True)
    pointer.touch()  # A file that has not changed is not read again.
    return pointer
