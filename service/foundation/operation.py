"""The id that follows one request into its jobs and their log lines."""

import traceback
from contextvars import ContextVar

operation_id: ContextVar[str | None] = ContextVar("operation_id", default=None)


def describe_without_content(error: BaseException) -> str:
    """Say what was raised and where. The message is left out, because Postgres and parsers quote their input."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    trail = " < ".join(f"{frame.name}:{frame.lineno}" for frame in reversed(frames))
    cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return f"{type(error).__name__}{cause} in {trail}"
