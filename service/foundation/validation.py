"""Field types and error wording that requests and the token file share."""

import re
from collections.abc import Iterator
from typing import Any

from marshmallow import ValidationError, fields

from backstory.common.limits import MAX_ID_BYTES
from service.foundation.content import storable

MAX_REPORTED_ERRORS = 5
_NOT_IN_IDS = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def not_blank(value: Any) -> str:
    if not isinstance(value, str):
        raise ValidationError("Must be a string.")
    if not value.strip():
        raise ValidationError("Can't be blank.")
    return value


class Identifier(fields.String):
    """A name chosen by the caller. It is stored as given, so one that can't be is refused."""

    def __init__(self, description: str = "", **kwargs: Any) -> None:
        described = {"description": description} if description else {}
        super().__init__(metadata={"minLength": 1, "maxLength": MAX_ID_BYTES, **described}, **kwargs)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> str:
        value = not_blank(value)
        if _NOT_IN_IDS.search(value):
            raise ValidationError("Can't hold control characters or lone surrogates.")
        if len(value.encode()) > MAX_ID_BYTES:
            raise ValidationError(f"Is longer than {MAX_ID_BYTES} bytes.")
        return str(value)


def describe_errors(messages: Any) -> str:
    """Flatten marshmallow's nested messages to `events[0].sequence: Not a valid integer.`"""
    found = list(_flatten(messages, ""))
    more = f" (and {len(found) - MAX_REPORTED_ERRORS} more)" if len(found) > MAX_REPORTED_ERRORS else ""
    return str(storable(" ".join(found[:MAX_REPORTED_ERRORS]) + more))


def _flatten(messages: Any, path: str) -> Iterator[str]:
    if not isinstance(messages, dict):
        yield f"{path.lstrip('.') or 'body'}: {messages[0]}"
        return
    for key, inner in messages.items():
        step = f"[{key}]" if isinstance(key, int) else "" if key == "_schema" else f".{key[:100]}"
        yield from _flatten(inner, path + step)
