"""Requests and answers of the routes for applications."""

from typing import Any

from marshmallow import ValidationError, fields, validate

from backstory.common.messages import ROLES, records_of, time_of
from backstory.common.records import WRONG_SHAPE, said
from backstory.common.tidy import tidy, timestamp_of
from service.api.schemas.common import Metadata, Request, Whole, one_of, project_id, shape, strings
from service.foundation.content import Json
from service.foundation.validation import Identifier

MAX_RECORDS = 2000  # each takes a copy of the metadata


class Messages(fields.Field[list[Json]]):
    """Loads as the records that the messages make, each message at least one."""

    def __init__(self) -> None:
        described = "`{role, content, name?, timestamp?}`, or as OpenAI's and Anthropic's SDKs give them."
        super().__init__(
            required=True,
            validate=validate.Length(1, MAX_RECORDS, error="Must hold from {min} to {max} texts, calls and results."),
            metadata={"type": "array", "items": {"type": "object"}, "maxItems": MAX_RECORDS, "description": described},
        )

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> list[Json]:
        if not isinstance(value, list):
            raise ValidationError("Must be a list of {role, content}.")
        records = []
        for number, message in enumerate(value):
            try:
                records += _read(message)
            except ValidationError as error:
                raise ValidationError({number: error.messages}) from None
        return records


def _read(message: Any) -> list[Json]:
    if not isinstance(message, dict):
        raise ValidationError("Must be an object, such as {role, content}.")
    # A file may name people as roles. Here that is likely a slip, which would pass the model's words as the user's.
    if "role" in message and str(message["role"]).strip().lower() not in ROLES:
        raise ValidationError({"role": ["Must be user, assistant, system, developer or tool; a name goes in `name`."]})
    if not isinstance(message.get("content"), str | list | dict | None):
        raise ValidationError({"content": ["Must be text, or a list of parts."]})
    try:
        dated = {"timestamp": timestamp_of(time)} if (time := time_of(message)) else {}
    except ValueError:
        raise ValidationError({"timestamp": ["Must be an ISO 8601 time, or an epoch."]}) from None
    try:
        records = [tidy(record) for record in records_of(message)]
    except WRONG_SHAPE as error:
        cause = f"It has no {error}." if isinstance(error, KeyError) else "Its content or tool calls can't be read."
        raise ValidationError(cause) from None
    # Some say nothing, such as a picture alone, or the empty text beside a tool call.
    telling = [record for record in records if record.get("text", "a call or a result").strip()]
    return [record | dated for record in telling or records[:1] or [said("assistant", "")]]


class AddRequest(Request):
    messages = Messages()
    session_id = Identifier("Left out, the messages start a new session.")
    project = project_id()
    metadata = Metadata("Kept with each of these messages.")


class ContextRequest(Request):
    query = fields.String(required=True, metadata={"description": "Usually the user's message, of any length."})
    max_chars = Whole(200, 100_000, load_default=4000)
    project = project_id()
    metadata = Metadata("Only passages of messages that were added with all of this metadata.")
    exclude_sessions = fields.List(Identifier(), validate=validate.Length(max=1000))


PromptContext = shape("PromptContext", text=fields.String(), omitted=fields.Integer())
Added = shape("Added", session_uid=fields.String(), event_ids=strings(), state=one_of("committed", "replayed"))
