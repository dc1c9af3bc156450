"""Logs as one JSON object a line, with the operation's id and without content.

An exception's message may quote what a user stored (Postgres's errors do, and so does a plain KeyError), so an
exception is logged as its type and the lines that it passed through.
"""

import logging
import sys
import threading
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import orjson

from service.foundation.operation import operation_id

# Celery attaches a task's arguments, result and traceback as `data`.
NOT_EXTRAS = {*vars(logging.makeLogRecord({})), "message", "asctime", "data"}
# Their messages name an address, a setting or a field, and operators need them.
SAFE_ERROR_MODULES = (
    "redis.",
    "kombu.",
    "service.foundation.errors",
    "service.index.embedder",
    "service.foundation.outbound",
    "service.foundation.settings",
)
QUIET_LIBRARIES = ("celery", "httpx", "httpx2", "kombu", "mcp", "tornado.access")
UNPARSED_REQUEST = "Invalid request from"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            "pid": record.process,
        }
        if operation := operation_id.get(None):
            entry["operation_id"] = operation
        entry |= {name: _scrub(value) for name, value in vars(record).items() if name not in NOT_EXTRAS}
        if record.exc_info and record.exc_info[1]:
            entry["exception"] = _chain(record.exc_info[1])
        return orjson.dumps(entry, default=str, option=orjson.OPT_NON_STR_KEYS).decode()


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in QUIET_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    sys.excepthook = lambda _, error, __: logging.critical("The process failed", exc_info=error)
    threading.excepthook = lambda failure: logging.error("A thread failed", exc_info=failure.exc_value)


def describe(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, OSError | ImportError) or type(error).__module__.startswith(SAFE_ERROR_MODULES):
        return f"{name}: {error}"
    return f"{name} (SQLSTATE {state})" if (state := getattr(error, "sqlstate", None)) else name


def _message(record: logging.LogRecord) -> str:
    template = str(_scrub(record.msg))
    if template.startswith(UNPARSED_REQUEST):  # gunicorn goes on to quote the offending line, which may be a token
        return template.partition(": ")[0]
    if isinstance(record.args, Mapping):
        # Celery passes the exception's repr by this name.
        return template % {name: "" if name == "exc" else _scrub(value) for name, value in record.args.items()}
    return template % tuple(map(_scrub, record.args)) if record.args else template


def _scrub(value: object) -> object:
    return describe(value) if isinstance(value, BaseException) else value


def _chain(error: BaseException | None) -> list[dict[str, Any]]:
    """The exception, then what caused it."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        seen.append(error)
        error = error.__cause__ or error.__context__
    return [{"type": describe(link), "frames": _frames(link)} for link in seen]


def _frames(error: BaseException) -> list[str]:
    return [
        f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
