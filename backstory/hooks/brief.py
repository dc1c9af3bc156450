"""The brief that a session opens with."""

from pathlib import Path
from typing import Any

from backstory.hooks.asking import text_from_server
from backstory.machine.projects import storable_id
from backstory.machine.surroundings import Surroundings
from backstory.machine.time_zone import local_time_zone

# Claude Code sets aside context beyond 10,000 characters, and Codex beyond 2,500 tokens of about four bytes.
MAX_BYTES = 9000


def brief_for(project: str, folder: Path, payload: dict[str, Any]) -> str:
    surroundings, session_id = Surroundings(folder), payload.get("session_id")
    request = {"project_id": project, "compacted": payload.get("source") == "compact", **surroundings.for_the_brief()}
    request["session_id"] = storable_id(str(session_id)) if session_id else None
    request["time_zone"] = local_time_zone()
    while len((marked := surroundings.marked(text := text_from_server("/v2/brief", request))).encode()) > MAX_BYTES:
        # Asking again leaves it to the server to drop whole items.
        request["max_chars"] = len(text) * MAX_BYTES // len(marked.encode())
    return marked
