"""Takes credentials and private spans out of text and JSON, on the agent's machine and again on the server."""

from typing import Any

from backstory.redaction.private import PRIVATE_MARK, may_hold_private, without_private
from backstory.redaction.rules import MARK
from backstory.redaction.scanning import without_secrets
from backstory.redaction.structures import json_without_secrets

__all__ = ["MARK", "PRIVATE_MARK", "may_hold_private", "redact", "redact_json", "without_private"]


# Private spans go first, since a secret's value could run on into a tag and take it along.
def redact(text: str) -> str:
    """Replace each secret in the text with `[REDACTED]`, and each private span with `[PRIVATE]`."""
    return without_secrets(without_private(text), is_message=True)[0]


def redact_json(value: Any) -> tuple[Any, int]:
    """Return a copy of a JSON value without its secrets and private spans, and how many secrets there were."""
    return json_without_secrets(without_private(value))
