"""Walks the path from each agent to a search, and says what is wrong on it."""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mcp import Client as McpClient
from mcp import StdioServerParameters

from backstory.client import Client
from backstory.common.counting import counted
from backstory.connecting import wiring
from backstory.connecting.agent import Agent, Launch
from backstory.connecting.entries import NETWORK_VARIABLES
from backstory.errors import BackstoryError, Refused
from backstory.hooks.queue import Queue, log_file
from backstory.importing.importer import importer_for
from backstory.machine.home import read_login
from backstory.machine.projects import place_of
from backstory.transcripts.finding import files_in
from backstory.transcripts.readers import READERS

PATIENCE_SECONDS = 30
# By then a hook has long sent what an agent wrote, unless the turn is still going on.
SETTLED_SECONDS = 600
QUERY = "what was decided"


class Finding(NamedTuple):
    subject: str
    detail: str
    remedy: str | None = None  # None if all is well


def check_server() -> Iterator[Finding]:
    try:
        with Client(timeout=10, retries=0) as client:
            grant = client.whoami()
            yield Finding("Server", f"{client.transport.url} knows you as {grant['principal']}.")
            if lacking := sorted({"read", "write"} - set(grant["roles"])):
                yield Finding("Token", f"It can't {' or '.join(lacking)}.", "Ask for one that can, and log in with it.")
            for problem in client.status()["problems"]:
                yield Finding("Server", problem["detail"], problem["remedy"])
            if "read" in grant["roles"] and not list(client.sessions(limit=1)):
                yield Finding("Sessions", "There are none yet. `backstory import` brings in earlier ones.")
    except BackstoryError as error:
        if isinstance(error, Refused) and error.error_class == "unauthenticated":
            yield Finding("Token", "The server does not know it.", "Run `backstory login URL` with a new one.")
        elif read_login():
            yield Finding("Server", str(error), "Ask whoever runs it. `backstory logout` goes back to the local stack.")
        else:
            yield Finding("Server", str(error), "`backstory service install` keeps a local stack running.")


def check_machine() -> Iterator[Finding]:
    place = place_of(str(Path.cwd()))
    yield Finding("This folder", f"Its project is {place.project}." if place else "It has opted out of capture.")
    queue = Queue()
    if failure := queue.take_failure():
        yield Finding("Capture", failure, f"See {log_file()}. Once that is mended, run `backstory import`.")
    if stuck := [file for file in queue.waiting() if _is_settled(file)]:
        queue.start_uploader()
        remedy = f"An uploader is trying again now. If they stay, {log_file()} says why."
        yield Finding("Capture", f"{counted(len(stuck), 'request')} waited for over ten minutes.", remedy)


def check_agent(agent: Agent, *, server_answers: bool) -> Iterator[Finding]:
    reconnect = f"Run `backstory connect {agent.name}`."
    if not wiring.is_connected(agent):
        if wiring.is_installed(agent):
            yield Finding(agent.title, "It is installed, but not connected.", reconnect)
        return
    own_server = wiring.own_server_of(agent)
    if edits := wiring.edits_to_connect(agent, own_server):
        yield Finding(agent.title, f"{edits[0].path} is not as this installation would write it.", reconnect)
        return
    yield from (Finding(agent.title, *obstacle) for obstacle in agent.obstacles())
    if server_answers or own_server:
        launch = wiring.launch_of(agent, own_server)
        yield _try_hook(agent, launch)
        yield _try_search(agent, launch)
    if server_answers and not own_server:
        yield from _check_last_session(agent)


def _try_hook(agent: Agent, launch: Launch) -> Finding:
    start = json.dumps({"hook_event_name": "SessionStart", "cwd": str(Path.cwd())}).encode()
    try:
        hook = subprocess.run(launch.hook, input=start, capture_output=True, timeout=PATIENCE_SECONDS, check=True)
        answers = [json.loads(line) for line in hook.stdout.splitlines()]
        notices = [notice for answer in answers if (notice := answer.get("systemMessage") or answer.get("message"))]
        complaint = " ".join([*notices, hook.stderr.decode(errors="replace")]).strip()
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        complaint = str(error)
    if complaint:
        return Finding(agent.title, f"Its hook says: {complaint}", f"Mend that; {log_file()} has more.")
    return Finding(agent.title, f"Its hook {'gives a brief' if answers else 'runs, and has no brief here yet'}.")


def _try_search(agent: Agent, launch: Launch) -> Finding:
    async def search() -> str | None:
        # Like an agent, the SDK passes the server only a few of this shell's variables.
        environment = {name: value for name in NETWORK_VARIABLES if (value := os.environ.get(name))}
        server = StdioServerParameters(command=launch.mcp[0], args=launch.mcp[1:], env=environment | launch.environment)
        async with asyncio.timeout(PATIENCE_SECONDS), McpClient(server) as tools:
            result = await tools.call_tool("search_sessions", {"query": QUERY, "limit": 1})
        return " ".join(getattr(part, "text", "") for part in result.content) if result.is_error else None

    try:
        complaint = asyncio.run(search())
    except Exception as error:  # The SDK's errors have no common base.
        complaint = repr(error)
    if complaint:
        remedy = "If only this shell's variables name the server, run `backstory login`."
        return Finding(agent.title, f"A search through its MCP server fails: {complaint}", remedy)
    return Finding(agent.title, "A search through its MCP server is answered.")


def _check_last_session(agent: Agent) -> Iterator[Finding]:
    """The only sign that the agent really runs its hooks."""
    places = (place for reader in READERS if reader.harness == agent.harness for place in reader.usual_places())
    if not (files := list(filter(_is_settled, files_in(filter(Path.exists, places))))):
        return
    last = max(files, key=lambda file: file.stat().st_mtime)
    with Client(timeout=10, retries=0) as client, importer_for(client, dry_run=True) as importer:
        report = importer.import_file(last)
    if report.outcome in ("imported", "failed"):
        remedy = f"Run `backstory import`. If the session is newer than `connect`, restart {agent.title}."
        yield Finding(agent.title, f"The server lacks some of {last}.", remedy)


def _is_settled(file: Path) -> bool:
    try:
        return time.time() - file.stat().st_mtime > SETTLED_SECONDS
    except OSError:  # It has just been sent, or deleted.
        return False
