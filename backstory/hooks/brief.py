"""Fetches the brief with urllib: importing httpx alone takes longer than the whole hook may."""

import json
import urllib.error
import urllib.parse
import urllib.request
from http.client import HTTPException
from typing import Any

from backstory.errors import BackstoryError, Unreachable
from backstory.machine.home import LOOPBACK_HOSTS, find_server, refuse_stopped_stack

MAX_CHARS = 6000
# Claude Code sets aside context beyond 10,000 characters, and Codex beyond 2,500 tokens of about four bytes.
MAX_BYTES = 9000


def brief_for(project: str) -> str:
    max_chars = MAX_CHARS
    while True:
        text = str(_post("/v2/brief", {"project_id": project, "max_chars": max_chars})["text"])
        if len(text.encode()) <= MAX_BYTES:
            return text
        # Asking again leaves it to the server to drop whole items.
        max_chars = min(max_chars, len(text)) * MAX_BYTES // len(text.encode())


def _post(path: str, body: dict[str, Any]) -> Any:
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
        case {"text": str()}:
            return answer
        case {"error": {"detail": detail}}:
            raise BackstoryError(str(detail))
    raise BackstoryError(f"{url} did not answer as a Backstory server does.")
