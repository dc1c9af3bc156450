"""A lifecycle event's payload, made fit to keep on disk or to send."""

from collections.abc import Mapping
from typing import Any

from backstory.redaction import redact_json

# These say where the event belongs. Taking one for a secret would file it elsewhere, or miss an opt-out.
ADDRESS = ("session_id", "project_id", "cwd", "db_path")


def redacted_payload(payload: Mapping[Any, Any]) -> dict[str, Any]:
    redacted: dict[str, Any] = redact_json({str(name): value for name, value in payload.items()})[0]
    return redacted | {name: payload[name] for name in ADDRESS if name in payload}


def redacted_event(event: Mapping[str, Any]) -> dict[str, Any]:
    """Whatever else a host put beside the payload is never read, and so is not kept."""
    return {"event": event["event"], "timestamp": event.get("timestamp"), "payload": redacted_payload(event["payload"])}
