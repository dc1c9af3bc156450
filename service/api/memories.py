"""Flush, memories and the brief."""

from typing import Any

from service.api.context import grant, runtime, tokens
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.api.schemas import memories as schemas
from service.briefing.brief import make_brief
from service.briefing.hints import hint_for
from service.catalog import Db
from service.foundation.content import Json
from service.grants import Role
from service.jobs.ledger import Work
from service.memories import deletion, editing, reading
from service.memories.flush import accept_flush

routes = Blueprint("memories", __name__, url_prefix="/v2", description="What sessions leave behind.")


@job_endpoint(routes, "POST", "/sessions/flush", role=Role.WRITE, body=schemas.FlushRequest)
def flush(db: Db, **fields: Any) -> Work:
    """Save a session's working memory and episodes."""
    return accept_flush(db, grant(), **fields)


@job_endpoint(routes, "POST", "/memories", role=Role.WRITE, body=schemas.RememberRequest)
def remember(db: Db, scope: str, private: bool, private_in_a_team: bool, **episode: Any) -> Work:
    """Store one memory, or correct one."""
    private |= private_in_a_team and tokens().admits_others_than(grant())
    links = {name: episode.pop(name, None) for name in ("session_id", "supersedes")}
    return editing.accept_memory(db, grant(), episode, scope=scope, private=private, **links)


@routes.endpoint_for("GET", "/memories", role=Role.READ, query=schemas.MemoryListQuery, answer=schemas.MemoryList)
def list_memories(**options: Any) -> Json:
    """List memories, newest first."""
    return reading.list_memories(runtime(), grant(), **options)


@routes.endpoint_for(
    "POST", "/memories/search", role=Role.READ, body=schemas.MemorySearchRequest, answer=schemas.MemorySearchAnswer
)
def search_memories(**fields: Any) -> Json:
    """Search a project's, the user's and the organisation's memories together."""
    return reading.search_memories(runtime(), grant(), **fields)


@routes.endpoint_for("GET", "/memories/<uid>", role=Role.READ, answer=schemas.LinkedMemory)
def get_memory(uid: str) -> Json:
    """Get a memory, with its links."""
    with runtime().catalog.reading() as db:
        return reading.get_memory(db, grant(), uid)


@job_endpoint(routes, "PATCH", "/memories/<uid>", role=Role.WRITE, body=schemas.MemoryPatch)
def update_memory(db: Db, uid: str, **changes: Any) -> Work:
    """Pin a memory, or change its status."""
    return editing.accept_update(db, grant(), uid, changes)


@job_endpoint(routes, "DELETE", "/memories/<uid>", role=Role.WRITE, or_admin=True)
def delete_memory(db: Db, uid: str) -> Work:
    """Delete a memory, with its copies and abstractions."""
    return deletion.accept_deletion(db, grant(), uid)


@routes.endpoint_for("POST", "/brief", role=Role.READ, body=schemas.BriefRequest, answer=schemas.Brief)
def brief(**fields: Any) -> Json:
    """What an agent should know as a session starts in a project."""
    with runtime().catalog.reading() as db:
        return make_brief(db, grant(), **fields)


@routes.endpoint_for("POST", "/hints", role=Role.READ, body=schemas.HintRequest, answer=schemas.Hint)
def hint(**fields: Any) -> Json:
    """The known pitfall that a command has just run into. The text is empty if there is none."""
    with runtime().catalog.reading() as db:
        return {"text": hint_for(db, grant(), **fields)}
