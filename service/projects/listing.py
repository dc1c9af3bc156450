"""The projects in which a caller can see anything."""

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant
from service.grants.grant import VISIBLE

_PROJECTS = f"""
SELECT project_id, sum(sessions)::int8 AS sessions,
       coalesce(sum(sessions) FILTER (WHERE shelf.owner <> ''), 0)::int8 AS private_sessions,
       sum(live_memories)::int8 AS memories, max(last_started_at) AS last_started_at
FROM shelves shelf, unnest(shelf.projects) project_id, LATERAL (
    SELECT count(*) AS sessions, max(started_at) AS last_started_at FROM sessions
    WHERE shelf_id = shelf.id AND erased_at IS NULL
) held
WHERE {VISIBLE} AND sessions + live_memories > 0
GROUP BY project_id ORDER BY max(last_started_at) DESC NULLS LAST, project_id
"""


def list_projects(db: Db, grant: Grant) -> Json:
    return {"projects": db.rows(_PROJECTS, **grant.params)}
