"""MCP over HTTP, inside the API's own process.

The tools call the API's WSGI app directly, with the caller's token. So the same code enforces the grant, and a tool
never waits for one of the server's threads, which may all be in MCP calls.
"""

import asyncio
import threading
from collections.abc import Iterable
from contextvars import Context as Variables
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import httpx
from a2wsgi import ASGIMiddleware
from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings

from backstory.client import Client
from backstory.mcp import GRANT
from backstory.mcp.caller import JOB_SECONDS, Caller
from backstory.mcp.server import Server


class McpApp:
    """Make one in each process, after the fork: it runs an event loop on a thread of its own."""

    def __init__(self, api: WSGIApplication) -> None:
        self._api = api
        server = Server(self._identify)
        # The Host check guards servers that take no credential, and would refuse every name but localhost.
        any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        app = server.streamable_http_app(stateless_http=True, json_response=True, transport_security=any_host)
        self._bridge = ASGIMiddleware(cast(Any, app))
        started = threading.Event()

        async def keep_running() -> None:
            async with server.session_manager.run():
                started.set()
                await asyncio.Future()

        # The loop holds its tasks weakly.
        self._running = Variables().run(asyncio.run_coroutine_threadsafe, keep_running(), self._bridge.loop)
        started.wait()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Context variables follow a call across threads, and Flask would take the tools' requests for part of this one.
        return Variables().run(list, self._bridge(cast(Any, environ), cast(Any, start_response)))

    def _identify(self, context: Context[Any, Any]) -> Caller:
        environ = cast(Any, context.request_context.request).scope["wsgi_environ"]
        grant, token = environ[GRANT], environ["HTTP_AUTHORIZATION"].partition(" ")[2]
        in_process = httpx.WSGITransport(self._api)
        client = Client("http://localhost", token, retries=1, job_timeout=JOB_SECONDS, http_transport=in_process)
        client.corpus = grant["corpus"]
        if user_id := grant["user_id"]:
            client = client.for_user(user_id)
        projects = grant["projects"]
        return Caller(client, lambda: projects[0] if len(projects) == 1 and projects[0] != "*" else None)
