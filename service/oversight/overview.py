"""How much a grant can see, and when it came. Passages and vectors are read from their counters, never counted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum

from service.catalog import Db, Row
from service.foundation.content import Json
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.index.backlog import COVERS
from service.memories.scopes import scope_sql, width

COUNTS = ("sessions", "events", "passages", "embedded", "memories")

# A passage that needs no vector counts as embedded, so all of a shelf's are but for those that are queued.
_SHELVES = f"""
WITH generation AS (SELECT * FROM generations WHERE corpus = %(corpus)s AND active),
queued AS (SELECT shelf_id, count(*) FROM embedding_queue WHERE generation_id = (SELECT id FROM generation) GROUP BY 1)
SELECT id, holds, projects, {scope_sql()} AS scope, passages, live_memories AS memories,
       coalesce((SELECT passages - coalesce(queued.count, 0) FROM generation WHERE {COVERS}), 0) AS embedded
FROM shelves shelf LEFT JOIN queued ON queued.shelf_id = shelf.id WHERE {VISIBLE}
"""

_ON_SHELVES = f"shelf_id = ANY(ARRAY(SELECT id FROM shelves shelf WHERE {VISIBLE}))"
_SESSIONS = f"FROM sessions WHERE corpus = %(corpus)s AND erased_at IS NULL AND {_ON_SHELVES}"

_SESSIONS_BY_SHELF = f"SELECT shelf_id, count(*) AS sessions, sum(events)::int8 AS events {_SESSIONS} GROUP BY 1"

_RECENT_SINCE = f"""
SELECT min(started_at) FROM (SELECT started_at {_SESSIONS} AND started_at <= now() ORDER BY 1 DESC LIMIT 10) latest
"""

# width_bucket numbers the periods from 1. Anything dated in the future gets a higher number, which nobody reads.
_SESSIONS_BY_PERIOD = f"""
SELECT width_bucket(started_at, %(edges)s::timestamptz[]) AS period, count(*) AS sessions, sum(events)::int8 AS events
{_SESSIONS} AND started_at >= %(since)s GROUP BY 1
"""

_MEMORIES_BY_PERIOD = f"""
SELECT width_bucket(created_at, %(edges)s::timestamptz[]) AS period, count(*) AS memories
FROM memories WHERE {_ON_SHELVES} AND created_at >= %(since)s GROUP BY 1
"""


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    def edges(self, now: datetime) -> list[datetime]:
        """The starts of the latest 30 days, 26 weeks or 24 months, and the end of the last."""
        today = now.replace(hour=0, minute=0, second=0, microsecond=0)
        if self is Period.DAY:
            return [today + timedelta(days=days) for days in range(-29, 2)]
        if self is Period.WEEK:
            return [today + timedelta(weeks=weeks, days=-today.weekday()) for weeks in range(-25, 2)]
        months = (divmod(today.year * 12 + today.month - 1 + months, 12) for months in range(-23, 2))
        return [today.replace(year=year, month=month + 1, day=1) for year, month in months]


def overview(db: Db, grant: Grant) -> Json:
    """A session of two projects counts under each, and once in the totals."""
    shelves = db.rows(_SHELVES, **grant.params)
    sessions = {row["shelf_id"]: row for row in db.rows(_SESSIONS_BY_SHELF, **grant.params)}
    by_project: defaultdict[str, list[Row]] = defaultdict(list)
    for shelf in shelves:
        shelf.update(sessions.get(shelf["id"], {}))
        for project in shelf["projects"]:
            by_project[project].append(shelf)
    projects = [{"project_id": project, **_added_up(by_project[project])} for project in sorted(by_project)]
    # A project's scope may have two shelves: the shared one, and the caller's private one.
    by_scope: Counter[str] = Counter()
    for shelf in shelves:
        if shelf["holds"] == "memories" and shelf["passages"]:
            by_scope[shelf["scope"]] += shelf["memories"]
    return {
        "totals": _added_up(shelves),
        # An erased project leaves its shelves behind, and they mustn't keep its name on show.
        "projects": [project for project in projects if project["sessions"] or project["passages"]],
        "without_project": _added_up(
            [each for each in shelves if each["holds"] == "sessions" and not each["projects"]]
        ),
        "scopes": [
            {"scope": scope, "memories": by_scope[scope]}
            for scope in sorted(by_scope, key=lambda scope: (width(scope), scope))
        ],
    }


def activity(db: Db, grant: Grant, *, by: str | None = None, zone: tzinfo = UTC) -> Json:
    """Sessions started and memories stored in each period. A session's events count where it started."""
    now = datetime.now(zone)
    period = Period(by) if by else _finest_reaching(db.value(_RECENT_SINCE, **grant.params) or now, now)
    edges = period.edges(now)
    counts: defaultdict[int, Json] = defaultdict(lambda: {"sessions": 0, "events": 0, "memories": 0})
    for statement in (_SESSIONS_BY_PERIOD, _MEMORIES_BY_PERIOD):
        for row in db.rows(statement, edges=edges, since=edges[0], **grant.params):
            counts[row.pop("period")].update(row)
    periods = [{"start": start.date().isoformat(), **counts[number]} for number, start in enumerate(edges[:-1], 1)]
    return {"by": period.value, "periods": periods}


def _finest_reaching(moment: datetime, now: datetime) -> Period:
    """The shortest period whose chart reaches back to `moment`, so that an old history doesn't look empty."""
    return next((period for period in Period if period.edges(now)[0] <= moment), Period.MONTH)


def _added_up(shelves: Sequence[Row]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for shelf in shelves:
        total.update({name: shelf.get(name, 0) for name in COUNTS})
    return {name: total[name] for name in COUNTS}
