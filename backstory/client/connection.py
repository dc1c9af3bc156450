"""What every part of the client builds on: requests, pages and jobs."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, update_wrapper
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast
from urllib.parse import quote

import httpx

from backstory.client.answers import Grant, Job, Json
from backstory.client.transport import Transport
from backstory.errors import JobFailed, JobPending, Refused

LONGEST_WAIT_SECONDS = 30
LONGEST_PAUSE_SECONDS = 1.0

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Connection:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 40,
        retries: int = 4,
        job_timeout: float = 300,
        http_transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.transport = Transport(url, token, timeout=timeout, retries=retries, via=http_transport)
        self.job_timeout = job_timeout
        # The server must give up holding an answer well before we give up waiting for it.
        self._longest_wait = min(LONGEST_WAIT_SECONDS, timeout / 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    @cached_property
    def corpus(self) -> str:
        return self.whoami()["corpus"]

    def whoami(self) -> Grant:
        return cast(Grant, self._get("/v2/whoami"))

    def job(self, job_id: str) -> Job:
        return cast(Job, self._get(f"/v2/jobs/{segment(job_id)}"))

    def wait(self, job: Job, timeout: float | None = None) -> Json:
        """Return the job's result. Raises `JobFailed`, or `JobPending` after `timeout` (default: `job_timeout`)."""
        deadline = time.monotonic() + (self.job_timeout if timeout is None else timeout)
        pause = 0.005
        while job["state"] in ("queued", "running"):
            if (left := deadline - time.monotonic()) <= 0:
                raise JobPending(job["job_id"])
            # A busy server answers at once, whatever it is asked to wait.
            time.sleep(pause := min(pause * 1.5, LONGEST_PAUSE_SECONDS, left))
            job = self.transport.request("GET", f"/v2/jobs/{segment(job['job_id'])}", headers=self._prefer(left))
        if job["state"] == "failed":
            error = job["error"] or {"class": "internal", "detail": "The job failed."}
            raise JobFailed(job["job_id"], error["class"], error["detail"], parked=job["parked"])
        if job["result"] is None:
            raise Refused("not_found", "The job succeeded, but what it made has been deleted since.")
        return job["result"]

    def _start(self, request: "JobRequest[Any]", wait: float) -> Job:
        # The transport resends the same headers, so a retry finds the first job and starts no second one.
        headers = {"Idempotency-Key": os.urandom(16).hex(), **self._prefer(wait)}
        return cast(Job, self.transport.request(request.method, request.path, given(request.body), headers=headers))

    def _prefer(self, seconds: float) -> dict[str, str]:
        return {"Prefer": f"wait={math.ceil(min(seconds, self._longest_wait))}"} if seconds > 0 else {}

    def _get(self, path: str, /, **params: Any) -> Any:
        return self.transport.request("GET", path, params=given(params))

    def _post(self, path: str, /, **body: Any) -> Any:
        return self.transport.request("POST", path, given(body))


@dataclass(frozen=True)
class JobRequest(Generic[Result]):
    method: str
    path: str
    body: Json = field(default_factory=dict)


class JobCall(Generic[Arguments, Result]):
    """Call it to wait for the job's result, or use `submit` to get the job as soon as it is accepted."""

    def __init__(self, connection: Connection, describe: Callable[Arguments, JobRequest[Result]]) -> None:
        update_wrapper(self, describe)
        self._connection, self._describe = connection, describe

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        deadline = time.monotonic() + self._connection.job_timeout
        job = self._connection._start(self._describe(*args, **kwargs), self._connection.job_timeout)
        return cast(Result, self._connection.wait(job, deadline - time.monotonic()))

    def submit(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Job:
        return self._connection._start(self._describe(*args, **kwargs), 0)


class job_route(Generic[Arguments, Result]):
    """Turns a method that describes a job's request into a `JobCall`."""

    def __init__(self, describe: Callable[Concatenate[Any, Arguments], JobRequest[Result]]) -> None:
        self._describe = describe

    def __get__(self, connection: Connection | None, owner: type) -> JobCall[Arguments, Result]:
        method = self._describe.__get__(connection, owner)
        # Looked up on the class, as `help` does, it is the plain function.
        return cast(JobCall[Arguments, Result], method if connection is None else JobCall(connection, method))


def segment(identifier: str) -> str:
    """An id as one segment of a path. Left as they are, `.` and `..` would be resolved before the request is sent."""
    return quote(identifier, safe="", errors="replace").replace(".", "%2E")


def given(fields: Mapping[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def paged(fetch: Callable[..., Any], key: str, *, page_size: int, limit: int | None) -> Iterator[Any]:
    """Follow a listing's cursors, and ask for no more than `limit` items."""
    left, cursor = math.inf if limit is None else limit, None
    while left > 0:
        page = fetch(limit=min(page_size, left), cursor=cursor)
        yield from page[key]
        left -= len(page[key])
        if not (cursor := page["next_cursor"]):
            return
