"""What the service reads from a record. Producers vary, so nothing here insists on a field or its type."""

from datetime import datetime
from typing import Any

from backstory.common.editions import OLDER_COPY
from backstory.common.timestamps import moment_of
from service.foundation.content import Json, lines_of, shortened
from service.passages.voices import Voice

# Orders a session's rows of `sources`. The last is the session as it stands.
SOURCE_ORDER = f"(NOT starts_with(edition, '{OLDER_COPY}'), id)"

LONGEST_LABEL = 500
TITLE_CHARS = 80

# The voice of each kind, and the fields that hold its words. The last two kinds are stored but not searched.
KINDS: dict[str, tuple[Voice, tuple[str, ...]]] = {
    "user_text": (Voice.USER, ("text",)),
    "assistant_text": (Voice.ASSISTANT, ("text",)),
    "turn_complete": (Voice.ASSISTANT, ("text",)),
    "system_text": (Voice.SYSTEM, ("text",)),
    "tool_call": (Voice.TOOL_CALL, ("tool_name", "tool_input")),
    "tool_result": (Voice.TOOL_RESULT, ("tool_result",)),
    "token_usage": (Voice.SYSTEM, ()),
    "meta": (Voice.SYSTEM, ()),
}


def quarantine_reason(record: Any) -> str | None:
    if not isinstance(record, dict):
        return "The record is not an object."
    if not isinstance(record.get("kind"), str) or record["kind"] not in KINDS:
        return f"The record's kind is not one of {', '.join(KINDS)}."
    return None


def said_at(record: Json) -> datetime | None:
    time = record.get("timestamp")
    try:
        return None if time is None else moment_of(time)
    except ValueError:
        return None


def label(record: Json, name: str) -> str | None:
    value = record.get(name)
    return value[:LONGEST_LABEL] if isinstance(value, str) and value else None


def users_title(record: Json) -> str | None:
    return label(record, "title") if record.get("title_source") != "agent" else None


def opening_words(record: Json) -> str | None:
    """The start of a user's message, to stand for the title that most sessions lack."""
    text = label(record, "text") if record.get("kind") == "user_text" else None
    return shortened(text, TITLE_CHARS) or None


def voice_and_text(record: Json) -> tuple[Voice, str]:
    voice, names = KINDS[record["kind"]]
    return voice, "\n".join(line for name in names for line in lines_of(record.get(name))).strip()
