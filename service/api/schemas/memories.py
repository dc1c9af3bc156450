"""Flushes, memories and the brief."""

from datetime import UTC
from typing import Any

from marshmallow import ValidationError, fields, post_load, validate, validates_schema

from backstory.common.limits import MAX_INSTRUCTIONS_CHARS, MAX_QUERY_CHARS
from backstory.redaction import PRIVATE_MARK
from service.api.schemas.common import (
    Flag,
    Moment,
    Number,
    Request,
    StoredObject,
    StoredText,
    Text,
    TimeZone,
    Whole,
    many,
    maybe_string,
    nested,
    one_of,
    project_id,
    shape,
    strings,
    visibility,
)
from service.api.schemas.search import HOW_FOUND, Explanation
from service.api.schemas.session_requests import Citation
from service.foundation.content import Json
from service.foundation.validation import Identifier
from service.memories.entities import LONGEST_ENTITY, MAX_ENTITIES
from service.memories.scopes import ORG, PROJECT, USER
from service.memories.store import Edge, MemoryKind, Status

MAX_CONTENT_CHARS = 32_000
MAX_EPISODES = 1000
USUAL_BRIEF_CHARS, MAX_BRIEF_CHARS = 5000, 100_000
STATUSES = [status.value for status in Status]
ORIGINS = ("stated", "learned")
KINDS = [kind.value for kind in MemoryKind]


class ScopeName(fields.String):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(metadata={"pattern": f"^({PROJECT}.+|{USER}|{ORG})$", "example": f"{PROJECT}api"}, **kwargs)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> str:
        if value in (USER, ORG):
            return str(value)
        if not isinstance(value, str) or not value.startswith(PROJECT):
            raise ValidationError(f"Must be {PROJECT}<id>, {USER} or {ORG}.")
        return PROJECT + project_id().deserialize(value.removeprefix(PROJECT))


class Statuses(fields.String):
    def __init__(self) -> None:
        super().__init__(metadata={"description": f"`all`, or some of {', '.join(STATUSES)}, joined by commas."})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> Any:
        names = STATUSES if value == "all" else super()._deserialize(value, attr, data).split(",")
        return [one_of(*STATUSES).deserialize(name.strip()) for name in dict.fromkeys(names)]


class EpisodeSchema(Request):
    content = StoredText(MAX_CONTENT_CHARS, required=True)
    source = StoredText(500)
    importance = Whole(1, 10)
    confidence = Number(0, 1)
    decay = Number(0, 1000)
    entities = fields.List(StoredText(LONGEST_ENTITY), validate=validate.Length(max=MAX_ENTITIES))
    pinned = Flag()
    kind = one_of(*KINDS)


class ExportConfig(Request):
    export_enabled = Flag()
    export_dir = Identifier("A folder under the server's export root.")
    export_throttle_secs = Number(0, 30 * 86400)


class FlushRequest(Request):
    session_id = Identifier(required=True)
    project_id = project_id(required=True)
    timestamp = Moment()
    working_memory = StoredObject()
    derive = Flag(metadata={"description": "Without a `working_memory`, derive one from the session's records."})
    episodes = fields.List(fields.Nested(EpisodeSchema), validate=validate.Length(max=MAX_EPISODES))
    visibility = visibility(metadata={"description": "Of the session, if this flush creates it."})
    export_config = fields.Nested(ExportConfig)

    @post_load
    def drop_private_episodes(self, flush: Json, **kwargs: Any) -> Json:
        if flush.get("episodes"):
            flush["episodes"] = [each for each in flush["episodes"] if each["content"].strip() != PRIVATE_MARK]
        return flush


class RememberRequest(EpisodeSchema):
    scope = ScopeName(required=True)
    session_id = Identifier("The session that supports it.")
    supersedes = Identifier("The memory that it corrects.")
    private = Flag(load_default=False, metadata={"description": "In a project, only the caller will see it."})
    private_in_a_team = Flag(
        load_default=False, metadata={"description": "The same, if somebody else has a token for the corpus."}
    )

    @validates_schema
    def check_can_be_private(self, memory: Json, **kwargs: Any) -> None:
        if (memory["private"] or memory["private_in_a_team"]) and memory["scope"] == ORG:
            raise ValidationError("The organisation's memories can't be private.", "private")

    @validates_schema
    def check_not_all_private(self, memory: Json, **kwargs: Any) -> None:
        if memory["content"].strip() == PRIVATE_MARK:
            raise ValidationError("All of it is marked <private>, so there is nothing to remember.", "content")


class MemoryPatch(Request):
    pinned = Flag()
    status = one_of(*(name for name in STATUSES if name != Status.SUGGESTED))

    @validates_schema
    def check_not_empty(self, patch: Json, **kwargs: Any) -> None:
        if not patch:
            raise ValidationError("Give pinned, status or both.")


class MemoryListQuery(Request):
    scope = ScopeName()
    status = Statuses()
    pinned = fields.Boolean()
    origin = one_of(*ORIGINS)
    limit = Whole(1, 500, strict=False, load_default=50)
    cursor = fields.String()


class MemorySearchRequest(Request):
    query = Text(MAX_QUERY_CHARS, required=True)
    project_id = project_id()
    scope = ScopeName()
    status = Statuses()
    pinned = Flag()
    origin = one_of(*ORIGINS)
    limit = Whole(1, 50, load_default=10)


class BriefRequest(Request):
    project_id = project_id(required=True)
    max_chars = Whole(1, MAX_BRIEF_CHARS, load_default=USUAL_BRIEF_CHARS)
    branch = Identifier("Sessions on this branch come first.")
    session_id = Identifier("The session that is starting or going on. It is not listed among the earlier ones.")
    compacted = Flag(metadata={"description": "Give back that session's own goal, files and open tasks."})
    instructions = Text(MAX_INSTRUCTIONS_CHARS)
    time_zone = TimeZone(load_default=UTC)


class HintRequest(Request):
    project_id = project_id(required=True)
    command = Text(MAX_CONTENT_CHARS, required=True)
    output = Text(MAX_CONTENT_CHARS, required=True)
    failed = Flag(load_default=True, metadata={"description": "False if it is not known to have failed."})


_MEMORY: dict[str, fields.Field[Any]] = {
    **{name: fields.String() for name in ("uid", "scope", "content", "author")},
    **{name: fields.Float() for name in ("confidence", "effective_confidence", "decay")},
    "source": maybe_string(),
    "importance": fields.Integer(),
    "entities": strings(),
    "pinned": fields.Boolean(),
    "status": one_of(*STATUSES),
    "status_reason": maybe_string(),
    "level": fields.Integer(),
    "created_at": fields.DateTime(),
    "revised_at": fields.DateTime(),
    "sessions": strings(),
    "origin": one_of(*ORIGINS),
    "private": fields.Boolean(),
    "kind": one_of(*KINDS),
    "evidence": many(Citation),
}
_EDGE_TYPE = one_of(*(edge.value for edge in Edge))

LinkedMemory = shape(
    "LinkedMemory",
    **_MEMORY,
    merged_into=fields.String(
        allow_none=True, metadata={"description": "The memory that makes its statement now, on which changes act."}
    ),
    corrected_into=fields.String(allow_none=True, metadata={"description": "The latest wording, if it was corrected."}),
    deletion_restores=fields.List(fields.String(), metadata={"description": "What is live again if it is deleted."}),
    edges=many(shape("Edge", type=_EDGE_TYPE, target=fields.String())),
    linked_from=many(shape("IncomingEdge", type=_EDGE_TYPE, source=fields.String())),
)
MemoryList = shape("MemoryList", memories=many(shape("Memory", **_MEMORY)), next_cursor=maybe_string())
MemorySearchAnswer = shape(
    "MemorySearchAnswer", **HOW_FOUND, results=many(shape("MemoryHit", **_MEMORY, explain=nested(Explanation)))
)
Brief = shape("Brief", text=fields.String(), omitted=fields.Integer())
Hint = shape("Hint", text=fields.String())
