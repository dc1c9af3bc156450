"""What every part of the client builds on: requests and jobs."""

import copy
import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, Self
from urllib.parse import quote

import httpx

from backstory.client.answers import Grant, Job, Json
from backstory.client.routes import Described, route
from backstory.client.steps import JobRequest, Steps
from backstory.client.transport import Transport
from backstory.common.headers import USER_HEADER
from backstory.errors import BackstoryError, JobFailed, JobPending, Refused

LONGEST_WAIT_SECONDS = 30
LONGEST_PAUSE_SECONDS = 1.0


class Connection:
    _http_kind: type[httpx.Client | httpx.AsyncClient]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 40,
        retries: int = 4,
        job_timeout: float = 300,
        http_transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.transport = Transport(url, token, self._http_kind, timeout=timeout, retries=retries, via=http_transport)
        self.job_timeout = job_timeout
        self._http: Any = self.transport.http
        self._owns_http = True
        self._user_id: str | None = None
        self._user_named_by = USER_HEADER
        self._known: Json = {}  # about the token and its server, and so shared with the clients of its end users
        # The server must give up holding an answer well before we give up waiting for it.
        self._longest_wait = min(LONGEST_WAIT_SECONDS, timeout / 2)

    @route
    def whoami(self) -> Steps[Grant]:
        return self._get("/v2/whoami")

    @route
    def job(self, job_id: str) -> Steps[Job]:
        return self._get(f"/v2/jobs/{segment(job_id)}")

    @route
    def wait(self, job: Job, timeout: float | None = None) -> Steps[Json]:
        """Return the job's result. Raises `JobFailed`, or `JobPending` after `timeout` (default: `job_timeout`)."""
        deadline = time.monotonic() + (self.job_timeout if timeout is None else timeout)
        pause = 0.005
        while job["state"] in ("queued", "running"):
            if (left := deadline - time.monotonic()) <= 0:
                raise JobPending(job["job_id"])
            # A busy server answers at once, whatever it is asked to wait.
            yield (pause := min(pause * 1.5, LONGEST_PAUSE_SECONDS, left))
            job = yield from self._request("GET", f"/v2/jobs/{segment(job['job_id'])}", headers=self._prefer(left))
        if job["state"] == "failed":
            error = job["error"] or {"class": "internal", "detail": "The job failed."}
            raise JobFailed(job["job_id"], error["class"], error["detail"], parked=job["parked"])
        if job["result"] is None:
            raise Refused("not_found", "The job succeeded, but what it made has been deleted since.")
        return job["result"]

    def _acting_as(self, header: str, user: str) -> Self:
        client = copy.copy(self)
        client._user_named_by, client._user_id, client._owns_http = header, user, False
        return client

    def _corpus(self) -> Steps[str]:
        if "corpus" not in self._known:
            self._known["corpus"] = (yield from Connection.whoami(self))["corpus"]
        return str(self._known["corpus"])

    def _finish_job(self, describe: Callable[..., Described[Any]], /, *args: Any, **kwargs: Any) -> Steps[Json]:
        deadline = time.monotonic() + self.job_timeout
        job = yield from self._start(describe(*args, **kwargs), self.job_timeout)
        return (yield from Connection.wait(self, job, deadline - time.monotonic()))

    def _submit_job(self, describe: Callable[..., Described[Any]], /, *args: Any, **kwargs: Any) -> Steps[Job]:
        return self._start(describe(*args, **kwargs), 0)

    def _start(self, described: Described[Any], wait: float) -> Steps[Any]:
        request = described if isinstance(described, JobRequest) else (yield from described)
        headers = {**idempotent(), **self._prefer(wait)}
        return (yield from self._request(request.method, request.path, given(request.body), headers=headers))

    def _prefer(self, seconds: float) -> dict[str, str]:
        return {"Prefer": f"wait={math.ceil(min(seconds, self._longest_wait))}"} if seconds > 0 else {}

    def _get(self, path: str, /, **params: Any) -> Steps[Any]:
        return self._request("GET", path, params=given(params))

    def _post(self, path: str, /, **body: Any) -> Steps[Any]:
        return self._request("POST", path, given(body))

    def _request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        params: Json | None = None,
        headers: Json | None = None,
    ) -> Steps[Any]:
        if self._user_id and self._user_named_by not in self._known:
            yield from self._check_that_users_are_kept_apart()
        headers = {**(headers or {}), **self._user_header}
        return (yield from self.transport.request(method, path, body, params=params, headers=headers))

    def _check_that_users_are_kept_apart(self) -> Steps[None]:
        """Behind a proxy that drops the header, or on a server too old to know it, all users would be one."""
        grant = yield from self.transport.request("GET", "/v2/whoami", headers=self._user_header)
        if grant.get("user_id") != self._user_id:
            raise BackstoryError(f"{self.transport.url} ignores the {self._user_named_by} header, so nothing was sent.")
        self._known.update({self._user_named_by: True, "corpus": grant["corpus"]})

    @property
    def _user_header(self) -> dict[str, str]:
        return {self._user_named_by: self._user_id} if self._user_id else {}


def idempotent(key: str | None = None) -> dict[str, str]:
    """The transport resends the same headers, so the server knows a retry by this one and does nothing twice."""
    return {"Idempotency-Key": os.urandom(16).hex() if key is None else key}


def field_of(steps: Steps[Any], name: str) -> Steps[Any]:
    return (yield from steps)[name]


def segment(identifier: str) -> str:
    """An id as one segment of a path. Left as they are, `.` and `..` would be resolved before the request is sent."""
    return quote(identifier, safe="", errors="replace").replace(".", "%2E")


def given(fields: Mapping[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
