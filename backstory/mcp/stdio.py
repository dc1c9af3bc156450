"""MCP over stdio. The tools call the server over HTTP, as any other client does."""

from functools import lru_cache
from pathlib import Path

from backstory.client import Client
from backstory.machine.home import find_server, refuse_stopped_stack
from backstory.machine.projects import project_of
from backstory.mcp.caller import JOB_SECONDS, Caller
from backstory.mcp.server import Server


def serve(folder: Path) -> None:
    def project() -> str | None:
        # Desktop apps start their servers in the root folder, which is nobody's project.
        return project_of(folder) if folder != folder.parent else None

    def identify(_: object) -> Caller:
        # The server is looked up at each call: the stack may start after the agent does, or restart on another port.
        url, token = find_server()
        refuse_stopped_stack(url)
        return Caller(_client_of(url, token), project, folder)

    Server(identify).run("stdio")


@lru_cache(maxsize=1)
def _client_of(url: str, token: str) -> Client:
    return Client(url, token, timeout=15, retries=2, job_timeout=JOB_SECONDS)
