"""HTTP to a Backstory server: refusals become exceptions, and what is retryable is retried."""

import json
import time
from collections.abc import Mapping
from typing import Any

import httpx

from backstory.errors import BackstoryError, Refused, Unreachable

FIRST_RETRY_SECONDS = 0.2
GATEWAY_FAILURES = {502, 503, 504}


class Transport:
    def __init__(self, url: str, token: str, *, timeout: float, retries: int) -> None:
        self._retries = retries
        try:
            # Loading the certificate store takes longer than a search, and plain HTTP has no use for it.
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"},
                timeout=timeout,
                verify=not url.startswith("http://"),
                # A proxy can't reach this machine's loopback, and has no business seeing its token.
                trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
            )
        except (httpx.InvalidURL, UnicodeEncodeError):
            raise BackstoryError("BACKSTORY_URL or BACKSTORY_TOKEN holds characters that it can't.") from None
        self.url = url

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Send a request that is safe to repeat. The body travels as compact, ASCII-escaped JSON."""
        content = None if body is None else json.dumps(body, separators=(",", ":"))
        request = self._http.build_request(method, path, content=content, params=params, headers=headers)
        for attempt in range(self._retries):
            try:
                return self._send(request)
            except Refused as refusal:
                if refusal.retry == "never":
                    raise
            except Unreachable:
                pass
            time.sleep(FIRST_RETRY_SECONDS * 2**attempt)
        return self._send(request)

    def _send(self, request: httpx.Request) -> Any:
        try:
            response = self._http.send(request)
        except httpx.TransportError as error:
            raise Unreachable(f"No answer from {self.url} ({error}). Is `backstory up` running?") from error
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and answer.get("state") == "rejected":
            refusal = answer["error"]
            raise Refused(refusal["class"], refusal["detail"], refusal["retry"])
        if response.is_success and isinstance(answer, dict):
            return answer
        failure = Unreachable if response.status_code in GATEWAY_FAILURES else BackstoryError
        raise failure(f"{self.url} answered {response.status_code}, and not as a Backstory server does.")
