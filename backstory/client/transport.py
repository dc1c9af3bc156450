"""HTTP to a Backstory server: refusals become exceptions, and what is retryable is retried."""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any

import httpx

from backstory.client.steps import Steps
from backstory.common.limits import MAX_BODY_BYTES
from backstory.errors import BackstoryError, Refused, Unreachable
from backstory.machine.home import LOOPBACK_HOSTS, find_server, refuse_stopped_stack, when_silent
from backstory.redaction import may_hold_private, without_private

FIRST_RETRY_SECONDS = 0.2
GATEWAY_FAILURES = {429, 502, 503, 504}


class Transport:
    def __init__(
        self,
        url: str | None,
        token: str | None,
        http_kind: Callable[..., httpx.Client | httpx.AsyncClient],
        *,
        timeout: float,
        retries: int,
        via: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._token_was_found = not token
        url, token = find_server(url, token)
        if not url.lower().startswith(("http://", "https://")):
            raise BackstoryError(f"The server's URL must start with http:// or https://, and is {url!r}.")
        # httpx would refuse such a token too, but its message would quote the token.
        if not (token.isascii() and token.strip().isprintable() and token.strip()):
            raise BackstoryError("The token holds characters that a token can't.")
        try:
            # Loading the certificate store takes longer than a search, and plain HTTP has no use for it.
            self.http = http_kind(
                base_url=url,
                headers={"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"},
                timeout=timeout,
                verify=not url.startswith("http://"),
                trust_env=httpx.URL(url).host not in LOOPBACK_HOSTS,
                transport=via,
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise BackstoryError(f"The server's URL is not valid: {error}") from None
        self._retries = retries
        self.url = url

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Steps[Any]:
        """Send a request that is safe to repeat. The body travels as compact, ASCII-escaped JSON."""
        content = None if body is None else _encoded(body)
        try:
            in_utf8 = [(name.encode(), value.encode()) for name, value in (headers or {}).items()]
            request = self.http.build_request(method, path, content=content, params=params, headers=in_utf8)
        except (httpx.InvalidURL, UnicodeError):
            raise Refused("invalid_request", "An id or a filter is too long, or is not text.") from None
        for attempt in range(self._retries):
            try:
                return self._answer((yield from self._send(request)))
            except Refused as refusal:
                if refusal.retry == "never":
                    raise
            except Unreachable:
                pass
            yield FIRST_RETRY_SECONDS * 2**attempt
        return self._answer((yield from self._send(request)))

    def text(self, path: str, headers: Mapping[str, str]) -> Steps[str]:
        """Get what is not JSON, unless it is a refusal."""
        response = yield from self._send(self.http.build_request("GET", path, headers=headers))
        return response.text if response.is_success else str(self._answer(response))

    def _send(self, request: httpx.Request) -> Steps[httpx.Response]:
        if self._token_was_found:
            refuse_stopped_stack(self.url)
        if isinstance(outcome := (yield request), httpx.Response):
            return outcome
        raise Unreachable(f"No answer from {self.url} ({outcome}). {when_silent(self.url)}") from outcome

    def _answer(self, response: httpx.Response) -> Any:
        try:
            answer = response.json()
        except ValueError:
            answer = None
        match answer:
            case {"state": "rejected", "error": {"class": "internal", "retry": retry}, "operation_id": operation}:
                raise Refused("internal", f"The server has a fault. Its log has it as operation {operation}.", retry)
            case {"state": "rejected", "error": {"class": error_class, "detail": detail, "retry": retry}}:
                raise Refused(error_class, detail, retry)
            case dict() if response.is_success:
                return answer
        failure = Unreachable if response.status_code in GATEWAY_FAILURES else BackstoryError
        raise failure(f"{self.url} answered {response.status_code}, and not as a Backstory server does.")


def _encoded(body: Mapping[str, Any]) -> bytes:
    content = json.dumps(body, separators=(",", ":"), default=_jsonable)
    if may_hold_private(content):
        body = without_private(json.loads(content))
        content = json.dumps(body, separators=(",", ":"))
    if len(content) > MAX_BODY_BYTES:
        # Escapes can double a text's size. A lone surrogate has no UTF-8, and comes out as its JSON escape.
        unescaped = json.dumps(body, separators=(",", ":"), default=_jsonable, ensure_ascii=False)
        # A proxy may hang up in the middle of a large body, which looks like an outage and would be retried.
        if len(encoded := unescaped.encode(errors="backslashreplace")) > MAX_BODY_BYTES:
            raise Refused("invalid_request", "The body is over 1 MiB.")
        return encoded
    return content.encode()


def _jsonable(value: object) -> object:
    if isinstance(value, date):
        # As everywhere in Python, a time without a zone is local.
        return (value.astimezone() if isinstance(value, datetime) else value).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # a message, or a part of one, from a model provider's SDK
        return value.model_dump(mode="json", exclude_none=True)
    raise TypeError(f"A {type(value).__name__} can't be sent as JSON.")
