"""Answers of the three version-two routes."""

from typing import Any

from marshmallow import fields
from marshmallow.fields import Boolean, Integer, String

from service.api.schemas.common import many, maybe_string, maybe_time, nested, one_of, shape, strings, visibility
from service.api.schemas.search import HOW_FOUND, Explanation
from service.api.schemas.session_requests import Citation

Fields = dict[str, fields.Field[Any]]

_ANSWERED: Fields = {
    "schema_version": String(),
    "operation_id": String(),
    "state": one_of("answered", required=True),
    "tool": String(),
}
_SOURCE: Fields = {"session_uid": String(), "source_generation": String()}
_BYTES: Fields = {"byte_start": Integer(), "byte_end": Integer()}
_ABOUT_SESSION: Fields = {
    "title": maybe_string(),
    "owner": String(),
    "harness": maybe_string(),
    "task_ids": strings(),
    "first_timestamp": maybe_time(),
    "last_timestamp": maybe_time(),
}
_PASSAGE: Fields = {
    "chunk_id": String(),
    "kind": one_of("turn", "tool"),
    "preview": String(),
    "locator": many(shape("Locator", access_domain=String(), **_SOURCE, **_BYTES)),
}

IngestAnswer = shape(
    "IngestAnswer",
    schema_version=String(),
    operation_id=String(),
    batch_id=String(),
    **_SOURCE,
    state=one_of("committed", "replayed", required=True),
    accepted=nested(
        shape(
            "Accepted",
            first_sequence=Integer(allow_none=True),
            last_sequence=Integer(allow_none=True),
            event_ids=strings(),
        )
    ),
    duplicates=strings(),
    rejected=many(shape("Quarantined", sequence=Integer(), event_id=String(), reason=String())),
    durable_through=Integer(),
    indexed=Boolean(),
    visibility=visibility(),
)

_Neighbour = shape("Neighbour", **_PASSAGE)
_Hit = shape(
    "Hit",
    **_PASSAGE,
    session_uid=String(),
    turn_id=String(),
    project_ids=strings(),
    role=one_of("user", "assistant", "system", "tool_call", "tool_result"),
    timestamp=fields.DateTime(),
    undated=Boolean(metadata={"description": "Nobody knows when it was said, and `timestamp` is when it arrived."}),
    truncated=Boolean(),
    omitted_chars=Integer(),
    explain=nested(Explanation),
    context=nested(shape("Context", before=many(_Neighbour), after=many(_Neighbour))),
    citation=nested(Citation),
    metadata=fields.Dict(allow_none=True),
    fix=nested(shape("Fix", text=String(), citation=nested(Citation)), nullable=True),
    session=nested(shape("HitSession", **_ABOUT_SESSION)),
)
SearchAnswer = shape(
    "SearchAnswer",
    **_ANSWERED,
    **HOW_FOUND,
    results=many(_Hit),
    sessions=many(shape("SessionGroup", session_uid=String(), best_fused=fields.Float(), chunk_ids=strings())),
)

_Session = shape(
    "Session",
    session_uid=String(),
    parent_session_uid=maybe_string(),
    visibility=visibility(),
    project_ids=strings(),
    **_ABOUT_SESSION,
    branch=maybe_string(),
    automated=Boolean(),
    outcome=maybe_string(),
    commits=many(shape("Commit", sha=maybe_string(), subject=String())),
    **{name: strings() for name in ("files_changed", "pull_requests", "open_tasks", "subagents")},
    events=Integer(),
    sources=many(shape("Source", source_generation=String(), events=Integer(), durable_through=Integer())),
)
SessionListAnswer = shape(
    "SessionListAnswer", **_ANSWERED, total=Integer(), sessions=many(_Session), next_cursor=maybe_string()
)

_COUNTS = ("events", "quarantined", "redactions", "chunked", "archived", "passages", "embedded")
SessionGetAnswer = shape(
    "SessionGetAnswer",
    **_ANSWERED,
    session=nested(_Session),
    coverage=many(shape("Coverage", source_generation=String(), **{name: Integer() for name in _COUNTS})),
    working_memory=fields.Dict(allow_none=True),
    working_memory_history=many(
        shape(
            "PastWorkingMemory", state=fields.Dict(), as_of=maybe_time(), derived=Boolean(), invalidated_at=maybe_time()
        )
    ),
)

_Record = shape(
    "Record",
    event_id=String(),
    sequence=Integer(),
    **_BYTES,
    project_id=maybe_string(),
    cited=Boolean(),
    kind=String(),
    timestamp=maybe_time(),
    task_id=maybe_string(),
    normalized_hash=String(),
    record=fields.Dict(),
    source_text=String(),
)
RecordsAnswer = shape(
    "RecordsAnswer",
    **_ANSWERED,
    records=many(_Record),
    total=Integer(),
    complete=Boolean(),
    truncated=Boolean(),
    next_cursor=maybe_string(),
)


StandingsAnswer = shape("StandingsAnswer", standings=fields.Dict(String(), one_of("held", "erased", "taken")))
