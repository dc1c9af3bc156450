"""What happens to callers' content before it is stored."""

import json
import re
from collections.abc import Iterator
from typing import Any

from backstory.redaction import redact_json, without_private

Json = dict[str, Any]

# Postgres stores neither NUL nor half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """Copy a JSON value, with U+FFFD in place of each character that can't be stored."""
    if isinstance(value, str):
        return value if value.isascii() and "\x00" not in value else _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return value


def sanitise(value: Any, *, redact: bool) -> tuple[Any, int]:
    """Return the value as it will be stored, and the number of secrets taken out of it."""
    value = storable(value)
    return redact_json(value) if redact else (without_private(value), 0)


def lines_of(value: Any, prefix: str = "") -> Iterator[str]:
    """Any JSON value as plain `key: value` lines, which read and search better than its escaped JSON."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from lines_of(item, f"{key}: ")
    elif isinstance(value, list):
        for item in value:
            yield from lines_of(item, prefix)
    elif value is not None:
        yield f"{prefix}{value}"


def shortened(value: Any, chars: int) -> str:
    text = " ".join(" ".join(lines_of(value))[: 4 * chars].split())
    return text if len(text) <= chars else text[: chars - 1] + "\u2026"


compact_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode
canonical_json = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode
