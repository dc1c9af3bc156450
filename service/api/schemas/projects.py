"""Listing and merging projects."""

from marshmallow.fields import Integer, String

from service.api.schemas.common import Request, many, maybe_time, project_id, shape


class MergeRequest(Request):
    into = project_id(required=True)


Project = shape(
    "Project",
    project_id=String(),
    sessions=Integer(),
    private_sessions=Integer(),
    memories=Integer(),
    last_started_at=maybe_time(),
)
ProjectList = shape("ProjectList", projects=many(Project))
