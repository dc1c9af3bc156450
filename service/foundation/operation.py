"""The id that follows one request into its jobs and their log lines."""

import traceback
from contextvars import ContextVar

operation_id: ContextVar[str | None] = ContextVar("operation_id", default=None)


def describe_without_content(error: BaseException) -> str:
    """Say what was raised and where. The message is left out, because Postgres and parsers quote their input."""
    cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    return f"{type(error).__name__}{cause} in {describe_stack(traceback.extract_tb(error.__traceback__))}"


def describe_stack(stack: traceback.StackSummary) -> str:
    return " < ".join(f"{frame.name}:{frame.lineno}" for frame in reversed(stack[-6:]))
