"""Which sessions wrote some code, and why."""

from typing import Any

from marshmallow import fields, post_load, validate

from backstory.common.limits import MAX_WHY_FILES, MAX_WHY_LINES
from service.api.context import grant, runtime
from service.api.routing import Blueprint
from service.api.schemas.common import (
    Moment,
    Request,
    Text,
    Whole,
    many,
    maybe_string,
    maybe_time,
    nested,
    one_of,
    project_id,
    shape,
    strings,
)
from service.api.schemas.session_requests import Citation
from service.foundation.content import Json
from service.grants import Role
from service.why.answering import explain
from service.why.evidence import About, Commit, File, Question

routes = Blueprint("why", __name__, url_prefix="/v2", description="From code back to the sessions that wrote it.")


def _line_keys() -> fields.List[int]:
    return fields.List(Whole(-(2**31), 2**31 - 1), validate=validate.Length(max=MAX_WHY_LINES))


class WhyFile(Request):
    paths = fields.List(Text(4096), required=True, validate=validate.Length(1, 20))
    lines = _line_keys()
    nearby = _line_keys()

    @post_load
    def as_file(self, file: Json, **kwargs: Any) -> File:
        return File(**file)


class WhyCommit(Request):
    sha = fields.String(
        required=True, validate=validate.Regexp(r"[0-9a-f]{7,64}\Z", error="Must be 7 or more of 0-9a-f.")
    )
    subjects = fields.List(Text(1000), validate=validate.Length(max=100))
    authored_at = Moment()
    committed_at = Moment()
    previous_at = Moment()

    @post_load
    def as_commit(self, commit: Json, **kwargs: Any) -> Commit:
        return Commit(**commit)


class WhyRequest(Request):
    project_id = project_id(required=True)
    about = one_of(*(each.value for each in About), required=True)
    files = fields.List(fields.Nested(WhyFile), validate=validate.Length(max=MAX_WHY_FILES))
    commits = fields.List(fields.Nested(WhyCommit), validate=validate.Length(max=MAX_WHY_FILES))
    limit = Whole(1, 20, load_default=3)


_Passage = shape(
    "WhyPassage",
    part=one_of("request", "task", "reasoning"),
    role=one_of("user", "system", "assistant"),
    preview=fields.String(),
    timestamp=maybe_time(),
    citation=nested(Citation),
)
_Author = shape(
    "WhySession",
    session_uid=fields.String(),
    title=maybe_string(),
    owner=fields.String(),
    matched_by=strings(),
    lines=fields.Integer(),
    timestamp=fields.DateTime(),
    passages=many(_Passage),
)


@routes.endpoint_for(
    "POST",
    "/why",
    role=Role.READ,
    body=WhyRequest,
    answer=shape("WhyAnswer", sessions=many(_Author), more=fields.Integer()),
)
def why(project_id: str, limit: int, **question: Any) -> Json:
    """Find the sessions that wrote some lines, a file or a commit."""
    with runtime().catalog.reading() as db:
        return explain(db, grant(), project_id, Question(**question), limit)
