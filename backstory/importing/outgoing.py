"""Makes a record fit to leave the machine: without secrets, and small enough for a batch."""

import json
from collections.abc import Iterator
from typing import Any

import orjson

from backstory.common.records import Record
from backstory.redaction import redact_json

# Escaped, a character takes up to 12 bytes, so the longest text still fits a batch.
MAX_TEXT_CHARS = 64_000
MAX_RECORD_BYTES = 12 * MAX_TEXT_CHARS
MAX_LABEL_CHARS = 500


def encode(value: Any) -> bytes:
    """Return JSON that is no shorter than what the client will send for the value."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # Half a surrogate pair, or a huge number.
        return json.dumps(value).encode()


def outgoing(record: Record) -> tuple[list[Record], int]:
    """Return the records to send in its place, and how many secrets it held."""
    # Redaction comes first, since half a secret would not be recognised.
    record, secrets = redact_json(record)
    for label in record.keys() & {"tool_name", "tool_use_id", "speaker", "title", "cwd", "branch", "pull_request"}:
        record[label] = record[label][:MAX_LABEL_CHARS]
    if len(record.get("text", "")) > MAX_TEXT_CHARS:
        return [record | {"text": piece} for piece in _pieces(record["text"])], secrets
    if "tool_result" in record and len(encode(record["tool_result"])) > MAX_RECORD_BYTES:
        record["tool_result"] = _head_and_tail(record["tool_result"])
    if "tool_input" in record and len(encode(record["tool_input"])) > MAX_RECORD_BYTES:
        record["tool_input"] = _shortened(record["tool_input"])
    return [record], secrets


def _pieces(text: str) -> Iterator[str]:
    """What people say is never cut short. It is divided, at a line's or a word's end where there is one."""
    start = 0
    while len(text) - start > MAX_TEXT_CHARS:
        earliest, latest = start + MAX_TEXT_CHARS // 2, start + MAX_TEXT_CHARS
        end = text.rfind("\n", earliest, latest) + 1 or text.rfind(" ", earliest, latest) + 1 or latest
        yield text[start:end]
        start = end
    yield text[start:]


def _head_and_tail(text: str) -> str:
    if len(text) <= MAX_TEXT_CHARS:
        return text
    kept = MAX_TEXT_CHARS // 2 - 50
    return f"{text[:kept]}\n[... {len(text) - 2 * kept} characters cut ...]\n{text[-kept:]}"


def _shortened(arguments: Any) -> Any:
    # Where it can be, the shape is kept: it says which file was written.
    if isinstance(arguments, dict):
        fields = {name: _head_and_tail(value) if isinstance(value, str) else value for name, value in arguments.items()}
        if len(encode(fields)) <= MAX_RECORD_BYTES:
            return fields
    return _head_and_tail(arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False))
