"""What can go wrong on the agent's side."""

from typing import Any


class BackstoryError(Exception):
    """A failure whose message is fit to show to the user."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Python would unpickle it by passing the finished message to `__init__`, which takes the message's parts."""
        return _unpickle, (type(self), self.args), self.__dict__


def _unpickle(kind: type[BackstoryError], args: tuple[object, ...]) -> BackstoryError:
    return kind.__new__(kind, *args)


class Unreachable(BackstoryError):
    """No server answered, retries included."""


class Refused(BackstoryError):
    """The server turned the request down. `error_class` is the refusal's class, such as `forbidden_scope`."""

    def __init__(self, error_class: str, detail: str, retry: str = "never") -> None:
        super().__init__(f"{detail} ({error_class})")
        self.error_class = error_class
        self.detail = detail
        self.retry = retry


class JobFailed(Refused):
    """The request was accepted, and its job failed. A `parked` one keeps its work, for an admin to retry."""

    def __init__(self, job_id: str, error_class: str, detail: str, *, parked: bool = False) -> None:
        remedy = f" The job is parked: `backstory jobs retry {job_id}` runs it again." if parked else ""
        super().__init__(error_class, detail + remedy)
        self.job_id = job_id
        self.parked = parked


class JobPending(BackstoryError):
    """The wait for a job ran out. The job is safe, and will still run."""

    def __init__(self, job_id: str) -> None:
        super().__init__(
            f"Accepted as job {job_id}, which has not finished yet. It will still run, so don't send it again; "
            "`backstory status` says what holds it up."
        )
        self.job_id = job_id
