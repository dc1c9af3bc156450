"""Mounts MCP at /mcp. As a Flask route it has the API's tokens, limits, refusals, logs and metrics."""

import io
import json
from typing import cast
from wsgiref.types import WSGIApplication

from flask import Flask, Response, g, request

from backstory.mcp import GRANT
from service.api.bodies import read_body
from service.api.end_users import named_user
from service.api.routing import authenticate
from service.foundation.errors import ForbiddenScope
from service.foundation.process_local import ProcessLocal

SCHEMES = ("http", "https")  # behind a proxy, we can't tell which the caller used


def mount_mcp(app: Flask) -> None:
    def load() -> WSGIApplication:
        from backstory.mcp.wsgi import McpApp  # on first use: the SDK costs each process a second and tens of MB

        return McpApp(app)

    tools = ProcessLocal(load)

    # GET and DELETE get the SDK's 405, after the token has been checked.
    @app.route("/mcp", methods=["GET", "POST", "DELETE"])
    def mcp() -> Response:
        _refuse_other_sites()
        g.grant = grant = authenticate()
        body = json.dumps(read_body(may_be_empty=request.method != "POST")).encode()
        # The bridge reads only as much as Content-Length says, which a chunked request doesn't have.
        reread = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body)), "CONTENT_TYPE": "application/json"}
        environ = {**request.environ, **reread, GRANT: grant.to_json() | {"user_id": named_user()}}
        return cast(Response, Response.from_app(tools.get(), environ, buffered=True))


def _refuse_other_sites() -> None:
    """MCP requires this. Only browsers send `Origin`, and they set it to the site whose page is calling."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower() not in {f"{scheme}://{request.host.lower()}" for scheme in SCHEMES}:
        raise ForbiddenScope("Origin: another site's pages may not call /mcp.")
