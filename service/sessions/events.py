"""An event as it is stored, with its two hashes."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple

from service.foundation.content import Json, canonical_json, compact_json, sanitise
from service.sessions import records

COLUMNS = {
    "sequence": "int8",
    "byte_start": "int8",
    "byte_end": "int8",
    "event_id": "text",
    "project_id": "text",
    "sent_hash": "text",
    "normalized_hash": "text",
    "kind": "text",
    "quarantine_reason": "text",
    "said_at": "timestamptz",
    "record": "text",
}


class Event(NamedTuple):
    """Its leading fields are COLUMNS."""

    sequence: int
    byte_start: int
    byte_end: int
    event_id: str
    project_id: str | None
    sent_hash: str
    normalized_hash: str
    kind: str | None
    quarantine_reason: str | None
    said_at: datetime | None
    record: str
    fields: Json  # the stored record, parsed; empty if it is quarantined
    redactions: int


def sha256_hex(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def prepare_event(session_uid: str, source_generation: str, sent: dict[str, Any], *, redact: bool) -> Event:
    position = sent["sequence"], sent["byte_start"], sent["byte_end"]
    record, redactions = sanitise(sent["record"], redact=redact)
    reason = records.quarantine_reason(record)
    fields = {} if reason else record
    stored = compact_json(record)
    return Event(
        *position,
        event_id=sha256_hex(canonical_json([session_uid, source_generation, *position])),
        project_id=sent["project_id"],
        # Of the event as sent, so that a retry is recognised whatever the redaction rules have become.
        sent_hash=sha256_hex(canonical_json([*position, sent["project_id"], sent["record"]])),
        normalized_hash=sha256_hex(stored),
        kind=fields.get("kind"),
        quarantine_reason=reason,
        said_at=records.said_at(fields),
        record=stored,
        fields=fields,
        redactions=redactions,
    )
