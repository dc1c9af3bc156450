"""What is exported, and is taken in again."""

import re

from marshmallow import ValidationError, fields, validate

from service.api.schemas.common import (
    Flag,
    Moment,
    Request,
    StoredObject,
    StoredText,
    Whole,
    many,
    maybe_string,
    one_of,
    project_id,
    shape,
    strings,
    visibility,
)
from service.api.schemas.memories import STATUSES, EpisodeSchema, ScopeName
from service.api.schemas.promotions import MAX_ITEMS, STATES
from service.foundation.validation import Identifier
from service.memories.restoring import CORRECTED_INTO, MERGED_INTO
from service.memories.store import Edge
from service.promotions.approvers import LONGEST_REASON

MOST_AT_ONCE = 200
MOST_ITEMS = 20_000  # more than fit in a body, if they are valid


class ExportQuery(Request):
    cursor = fields.String()


class WorkingMemoryEntry(Request):
    project_id = project_id(required=True)
    state = StoredObject(required=True)
    derived = Flag(required=True)
    as_of = Moment(required=True)


class RestoreSessionRequest(Request):
    session_uid = Identifier(required=True)
    project_ids = fields.List(project_id(), required=True, validate=validate.Length(max=1000))
    visibility = visibility(required=True)
    started_at = Moment()
    working_memories = fields.List(fields.Nested(WorkingMemoryEntry), validate=validate.Length(max=1000))


class MemoryLink(Request):
    type = one_of(*(edge.value for edge in Edge), MERGED_INTO, CORRECTED_INTO, required=True)
    outgoing = Flag(required=True)
    content_hash = Identifier("With `created_at`, it names the other memory.", required=True)
    created_at = Moment(required=True)
    status_before = one_of(*STATUSES)


def _is_a_matter(text: str) -> None:
    """It is sent as text, since many readers of JSON would round so large a number."""
    if not (re.fullmatch(r"-?[0-9]{1,19}", text) and -(2**63) <= int(text) < 2**63):
        raise ValidationError("Must be a 64-bit integer.")


class ExportedMemory(EpisodeSchema):
    uid = fields.String(required=True, validate=validate.Regexp(r"^mem_[0-9a-f]{24}\Z"))
    scope = ScopeName(required=True)
    private = Flag(load_default=False, metadata={"description": "In a project, but its owner's alone."})
    author = Identifier("Kept only for an admin. Otherwise, the caller is the author.")
    status = one_of(*STATUSES, required=True)
    status_reason = StoredText(1000)
    level = Whole(0, 100, load_default=0)
    stands_alone = Flag(load_default=False)
    founded = Flag(load_default=False, metadata={"description": "Its first session was the first to state it."})
    matter = fields.String(validate=_is_a_matter, metadata={"description": "Of the lesson that it takes the place of."})
    created_at = Moment(required=True)
    revised_at = Moment(required=True)
    sessions = fields.List(Identifier(), load_default=list, validate=validate.Length(max=MOST_ITEMS))
    links = fields.List(fields.Nested(MemoryLink), load_default=list, validate=validate.Length(max=MOST_ITEMS))


class RestoreMemoriesRequest(Request):
    memories = fields.List(fields.Nested(ExportedMemory), required=True, validate=validate.Length(1, MOST_AT_ONCE))


class UnlearnedLesson(Request):
    scope = ScopeName(required=True)
    private = Flag(load_default=False)
    matter = fields.String(required=True, validate=_is_a_matter)


class ErasedSession(Request):
    session_uid = Identifier(required=True)


class MergedProject(Request):
    into = project_id(required=True)
    project_id = project_id(required=True)


class SharingChoice(Request):
    project_id = project_id(required=True)
    visibility = visibility(required=True)


class PromotedItem(Request):
    content_hash = Identifier("With `created_at` it names the source, and with the next the copy.", required=True)
    created_at = Moment(required=True)
    copy_created_at = Moment(load_default=None)
    copy_stands_alone = Flag(load_default=False)


class ExportedPromotion(Request):
    uid = fields.String(required=True, validate=validate.Regexp(r"^pro_[0-9a-f]{24}\Z"))
    from_scope = ScopeName(required=True)
    private = Flag(load_default=False)
    to_scope = ScopeName(required=True)
    items = fields.List(fields.Nested(PromotedItem), required=True, validate=validate.Length(max=MAX_ITEMS))
    follows = Identifier(load_default=None)
    proposer = Identifier("As with the other names, it is kept only for an admin.", required=True)
    seconded_by = fields.List(Identifier(), load_default=list, validate=validate.Length(max=MOST_ITEMS))
    extension_id = Identifier(load_default=None)
    proposed_at = Moment(required=True)
    state = one_of(*STATES, required=True)
    decided_by = Identifier(load_default=None)
    decided_at = Moment(load_default=None)
    reason = StoredText(2 * LONGEST_REASON, load_default=None)  # Redaction may have lengthened it.
    approval_reason = StoredText(2 * LONGEST_REASON, load_default=None)
    revoked_by = Identifier(load_default=None)
    revoked_at = Moment(load_default=None)


_DECISIONS = {
    "unlearned": UnlearnedLesson,
    "erased_sessions": ErasedSession,
    "merged_projects": MergedProject,
    "sharing": SharingChoice,
    "promotions": ExportedPromotion,
}
RestoreDecisionsRequest = Request.from_dict(
    {
        kind: fields.List(fields.Nested(schema), validate=validate.Length(max=MOST_AT_ONCE))
        for kind, schema in _DECISIONS.items()
    },
    name="RestoreDecisionsRequest",
)
ExportedDecisions = shape("ExportedDecisions", **{kind: many(schema) for kind, schema in _DECISIONS.items()})
RestoredDecisions = shape("RestoredDecisions", added=fields.Integer())
ExportedUsers = shape("ExportedUsers", user_hashes=strings())
ExportedSession = shape(
    "ExportedSession",
    session_uid=fields.String(),
    owner=fields.String(),
    project_ids=strings(),
    visibility=visibility(),
    started_at=fields.DateTime(),
    editions=many(shape("ExportedEdition", source_generation=fields.String(), durable_through=fields.Integer())),
    working_memories=many(WorkingMemoryEntry),
)
ExportedSessions = shape("ExportedSessions", sessions=many(ExportedSession), next_cursor=maybe_string())
ExportedMemories = shape(
    "ExportedMemories",
    memories=fields.List(fields.Dict(metadata={"description": "As `POST /v2/restore/memories` takes it."})),
    next_cursor=maybe_string(),
)
RestoredSession = shape(
    "RestoredSession", is_new=fields.Boolean(), working_memories=fields.Integer(), visibility=visibility()
)
