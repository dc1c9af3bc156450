"""Requests to the three version-two routes."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, time
from typing import Any

from marshmallow import EXCLUDE, Schema, ValidationError, fields, post_load, validate, validates_schema

from backstory.common.limits import MAX_QUERY_CHARS
from backstory.common.moments import SPELLINGS, read_moment
from service.api.schemas.common import (
    Flag,
    Metadata,
    Request,
    Text,
    TimeZone,
    Whole,
    one_of,
    project_id,
    visibility,
)
from service.foundation.content import Json
from service.foundation.validation import Identifier

MAX_EVENTS = 20_000  # more than fit in a body, if they are valid


class Envelope(Request):
    schema_version = fields.String(
        required=True, validate=validate.Regexp(r"^2(\.[0-9]+)+$", error="Must be 2.x, such as 2.0.")
    )
    access_domain = Identifier("The token's corpus.", required=True)


class EventSchema(Schema):
    sequence = Whole(1, required=True)
    byte_start = Whole(0, required=True)
    byte_end = Whole(0, required=True)
    project_id = project_id(load_default=None)
    record = fields.Raw(required=True, allow_none=True, metadata={"description": "Quarantined without a known `kind`."})


class Events(fields.Nested):
    """Runs the schema's fields without its overhead for each event. Any fault is left to the schema to describe."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        known = self.schema.fields
        if type(value) is list and all(type(event) is dict and event.keys() == known.keys() for event in value):
            with suppress(ValidationError):
                return [{name: field.deserialize(event[name]) for name, field in known.items()} for event in value]
        return super()._deserialize(value, *args, **kwargs)


class IngestRequest(Envelope):
    batch_id = Identifier("Unique in the corpus.", required=True)
    session_uid = Identifier(required=True)
    source_generation = Identifier("A rewritten transcript is a new edition.", required=True)
    events = Events(EventSchema, many=True, required=True, validate=validate.Length(1, MAX_EVENTS, error="Is empty."))
    visibility = visibility(load_default="project", metadata={"description": "A batch can narrow it, never widen it."})
    keep_visibility = Flag(load_default=False, metadata={"description": "`visibility` is only for a new session."})

    @validates_schema
    def check_events(self, batch: Json, **kwargs: Any) -> None:
        sequences = Counter(event["sequence"] for event in batch["events"])
        for number, event in enumerate(batch["events"]):
            if event["byte_end"] < event["byte_start"]:
                raise ValidationError({number: {"byte_end": ["Is less than byte_start."]}}, "events")
            if sequences[event["sequence"]] > 1:
                raise ValidationError({number: {"sequence": ["Repeats within the batch."]}}, "events")


class SharingRequest(Request):
    visibility = visibility(required=True)


class StandingsRequest(Request):
    session_uids = fields.List(Identifier(), required=True, validate=validate.Length(1, 1000))


class ToolRequest(Envelope):
    projects = fields.List(Identifier(), validate=validate.Length(1, 1000))


class FilteredRequest(ToolRequest):
    keeps_time_zone = False  # whether the handler needs it for more than `since` and `until`

    since = fields.String(metadata={"description": f"From then on: {SPELLINGS}."})
    until = fields.String(metadata={"description": "Up to then. A whole day is included."})
    time_zone = TimeZone(load_default=UTC)
    owner = Identifier("Only this principal's sessions; `me` is the caller.")
    branch = Identifier("Only sessions that worked on this branch.")
    file = Identifier("Only sessions that changed this file: its path, or the path's tail.")
    automated = Flag(metadata={"description": "Only the sessions that a script drove, or only the others."})
    has_project = Flag(metadata={"description": "Only the sessions that have a project, or only the others."})

    @post_load
    def read_times(self, request: Json, **kwargs: Any) -> Json:
        zone = request["time_zone"] if self.keeps_time_zone else request.pop("time_zone")
        for name in request.keys() & {"since", "until"}:
            try:
                request[name] = read_moment(request[name], zone, time.min if name == "since" else time.max)
            except ValueError:
                raise ValidationError(f"Must be {SPELLINGS}.", name) from None
        return request


class SearchRequest(FilteredRequest):
    keeps_time_zone = True

    query = Text(MAX_QUERY_CHARS, required=True)
    limit = Whole(1, 50, load_default=10)
    context = Whole(0, 3, load_default=1)
    group_sessions = Flag(load_default=False)
    session_uid = Identifier()
    kinds = fields.List(one_of("turn", "tool"), validate=validate.Length(1, 10))
    role = one_of("user", "assistant", "tool")
    metadata = Metadata("Only messages that were added with all of this metadata.")
    exclude_sessions = fields.List(Identifier(), validate=validate.Length(max=1000))


class SessionListRequest(FilteredRequest):
    uid_prefix = Identifier()
    parent_session_uid = Identifier("Only the subagents of this session.")
    is_subagent = Flag(metadata={"description": "Only subagents, or only the others."})
    limit = Whole(1, 50, load_default=20)
    cursor = fields.String()


class SessionGetRequest(ToolRequest):
    session_uid = Identifier(required=True)


class Citation(Request):
    session_uid = Identifier(required=True)
    source_generation = Identifier(required=True)
    first_sequence = Whole(1, required=True)
    last_sequence = Whole(1, required=True)
    event_ids = fields.List(
        Identifier(),
        validate=validate.Length(max=MAX_EVENTS),
        metadata={"description": "Left out, the citation is just a range."},
    )

    @validates_schema
    def check_range(self, citation: Json, **kwargs: Any) -> None:
        if citation["last_sequence"] < citation["first_sequence"]:
            raise ValidationError("Is less than first_sequence.", "last_sequence")


class RecordsRequest(ToolRequest):
    citation = fields.Nested(Citation, metadata={"description": "Required, unless there is a cursor."})
    before = Whole(0, 20, load_default=0)
    after = Whole(0, 20, load_default=0)
    limit = Whole(1, 200, load_default=50)
    cursor = fields.String()


class AnyFields(Schema):
    class Meta:
        unknown = EXCLUDE
