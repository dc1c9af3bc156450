"""Runs as a caller sees them. The memories' text is joined in here, so it goes when they do."""

from service.catalog import LARGEST_INTEGER, Db, Row
from service.foundation.content import Json
from service.foundation.errors import NotFound
from service.grants import Grant, Role
from service.grants.cursors import Cursors
from service.grants.grant import VISIBLE
from service.maintenance.plan import Action, Stage
from service.memories.scopes import find_scope, scope_sql
from service.runtime import Runtime

CHANGES_SHOWN = 100

_SELECT = f"""
SELECT run.*, {scope_sql()} AS scope,
       (SELECT uid FROM maintenance_runs WHERE id = run.preview_id) AS preview,
       (SELECT uid FROM maintenance_runs WHERE preview_id = run.id) AS applied_as
FROM maintenance_runs run JOIN shelves shelf ON shelf.id = run.shelf_id WHERE {VISIBLE}
"""

_PAGE = f"""{_SELECT} AND run.id < %(before)s::int8 AND (%(shelf_id)s::int IS NULL OR shelf.id = %(shelf_id)s)
ORDER BY run.id DESC LIMIT %(limit)s
"""

# What a person should look at first comes first, so that hundreds of keeps can't hide a retirement.
_BY_WEIGHT = (
    *(Action.DELETE, Action.RETIRE, Action.REPLACE, Action.SET_ASIDE, Action.MERGE),
    *(Action.LINK_CONFLICT, Action.ABSTRACT, Action.REINFORCE, Action.KEEP),
)

_CHANGES = """
SELECT rank, id, stage, action, reason, state, memory_uid AS uid,
       coalesce(draft, (SELECT content FROM memories WHERE id = memory_id)) AS content,
       (SELECT uid FROM memories WHERE id = target_id) AS target,
       (SELECT content FROM memories WHERE id = target_id) AS target_content,
       ARRAY(SELECT uid FROM memories WHERE id = ANY(source_ids) ORDER BY id) AS sources
FROM (
    SELECT * FROM maintenance_changes, array_position(%(by_weight)s::text[], action) rank
    WHERE run_id = %(run_id)s AND (rank, id) > (%(rank)s::int, %(id)s::int8) ORDER BY rank, id LIMIT %(limit)s
) page ORDER BY rank, id
"""

_SHOWN = (
    *("scope", "state", "detail", "options", "skipped", "undo", "preview", "applied_as"),
    *("started_by", "started_at", "finished_at", "undone_by", "undone_at"),
)


def require_run(db: Db, grant: Grant, uid: str) -> Row:
    if run := db.row(f"{_SELECT} AND run.uid = %(uid)s", uid=uid, **grant.params):
        return run
    raise NotFound("There is no such maintenance run.")


def get_run(
    runtime: Runtime, db: Db, grant: Grant, uid: str, *, limit: int = CHANGES_SHOWN, cursor: str | None = None
) -> Json:
    """The run, with a page of its changes, the weightiest first. Only a reader gets their text."""
    run = require_run(db, grant, uid)
    cursors = Cursors(runtime.catalog, grant, f"weighed changes of {uid}")
    rank, last_id = (0, 0) if cursor is None else cursors.read(cursor)
    by_weight = list(map(str, _BY_WEIGHT))
    changes = db.rows(_CHANGES, run_id=run["id"], by_weight=by_weight, rank=rank, id=last_id, limit=limit + 1)
    places = [[change.pop("rank"), change.pop("id")] for change in changes]
    if Role.READ not in grant.roles:
        changes = [{**change, "content": None, "target_content": None} for change in changes]
    next_cursor = cursors.make(places[limit - 1]) if len(places) > limit else None
    return {**_described(run), "changes": changes[:limit], "next_cursor": next_cursor}


def list_runs(
    runtime: Runtime, grant: Grant, *, scope: str | None = None, limit: int = 50, cursor: str | None = None
) -> Json:
    cursors = Cursors(runtime.catalog, grant, "maintenance runs")
    scope, before = cursors.read(cursor) if cursor is not None else (scope, LARGEST_INTEGER)
    with runtime.catalog.reading() as db:
        shelf_id = (find_scope(db, grant, scope) or 0) if scope else None
        rows = db.rows(_PAGE, shelf_id=shelf_id, before=before, limit=limit + 1, **grant.params)
    return {
        "runs": [_described(row) for row in rows[:limit]],
        "next_cursor": cursors.make([scope, rows[limit - 1]["id"]]) if len(rows) > limit else None,
    }


def _described(run: Row) -> Json:
    counts: dict[str, dict[str, int]] = {stage.value: {} for stage in Stage}
    for counted in run["counts"]:
        counts[counted["stage"]][counted["action"]] = counted["count"]
    return {
        "run_id": run["uid"],
        "dry_run": run["options"]["dry_run"],
        **{name: run[name] for name in _SHOWN},
        "counts": counts,
        "total": sum(counted["count"] for counted in run["counts"]),
    }
