"""Clean-up that records of every format need."""

import json
import math
import re
from typing import Any

from backstory.common.records import without_elements
from backstory.common.timestamps import moment_of

INJECTED_TAGS = ("backstory-brief", "backstory-hint", "backstory-context")
MAX_DEPTH = 64  # The server takes 100 levels, envelope included.

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*+[ -/]*+[@-~]")
_EMBEDDED_FILE = re.compile(r";base64,[A-Za-z0-9+/=]{200,}+")


def tidy(value: Any, depth: int = 0) -> Any:
    """Return a value that JSON can carry, without terminal colours, embedded images or what Backstory injected."""
    if isinstance(value, str):
        if "\x1b" in value:
            value = _TERMINAL_CODE.sub("", value)
        if ";" in value:
            value = _EMBEDDED_FILE.sub(";base64,[left out]", value)
        return without_elements(value, *INJECTED_TAGS) if "<" in value else value
    if depth >= MAX_DEPTH and isinstance(value, dict | list):
        return tidy(json.dumps(value, ensure_ascii=False))
    if isinstance(value, dict):
        return {key: tidy(member, depth + 1) for key, member in value.items()}
    if isinstance(value, list):
        return [tidy(member, depth + 1) for member in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value


def timestamp_of(time: object) -> str:
    return moment_of(time).isoformat().replace("+00:00", "Z")
