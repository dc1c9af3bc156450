"""Asks the server for a text, with urllib: importing httpx alone takes longer than the whole hook may."""

import json
import urllib.error
import urllib.parse
import urllib.request
from http.client import HTTPException
from typing import Any

from backstory.errors import BackstoryError, Unreachable
from backstory.machine.home import LOOPBACK_HOSTS, find_server, refuse_stopped_stack


def text_from_server(path: str, body: dict[str, Any]) -> str:
    url, token = find_server()
    refuse_stopped_stack(url)
    headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}
    # Put together by hand: the usual opener follows redirects, token and all.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPSHandler() if url.startswith("https:") else urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    try:
        if urllib.parse.urlsplit(url).hostname not in LOOPBACK_HOSTS:
            opener.add_handler(urllib.request.ProxyHandler())
        with opener.open(
            urllib.request.Request(url.rstrip("/") + path, json.dumps(body).encode(), headers)
        ) as response:
            answer = json.load(response)
    except (OSError, HTTPException, ValueError):
        raise Unreachable(f"no answer from {url}. Is `backstory up` running?") from None
    match answer:
        case {"text": str(text)}:
            return text
        case {"error": {"detail": detail}}:
            raise BackstoryError(str(detail))
    raise BackstoryError(f"{url} did not answer as a Backstory server does.")
