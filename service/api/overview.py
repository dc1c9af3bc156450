"""Counts of what the caller can see."""

from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from marshmallow import fields

from service.api.context import grant, runtime
from service.api.routing import Blueprint
from service.api.schemas.common import Request, Whole, many, nested, one_of, shape
from service.foundation.content import Json
from service.foundation.errors import InvalidRequest
from service.grants import Role
from service.oversight.overview import COUNTS, Period, activity, overview

PERIODS = [period.value for period in Period]

routes = Blueprint("overview", __name__, url_prefix="/v2", description="How much is stored, and when it came.")


def _counts(*names: str) -> dict[str, fields.Field[Any]]:
    return {name: fields.Integer() for name in names}


class ActivityQuery(Request):
    by = one_of(*PERIODS, metadata={"description": "Left out, the finest that holds the ten latest sessions."})
    utc_offset = Whole(-720, 840, strict=False, metadata={"description": "In minutes. Days start at midnight there."})
    time_zone = fields.String(metadata={"description": "An IANA name. Unlike `utc_offset`, it follows summer time."})


def _zone(name: str | None, utc_offset: int | None) -> tzinfo:
    """A browser sends both, since it may know its zone by a name that this machine doesn't."""
    if name:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
        if utc_offset is None:
            raise InvalidRequest("time_zone: Not an IANA time zone, such as Asia/Tokyo.")
    return timezone(timedelta(minutes=utc_offset or 0))


Totals = shape("Totals", **_counts(*COUNTS))
Overview = shape(
    "Overview",
    totals=nested(Totals),
    without_project=nested(Totals),
    projects=many(shape("ProjectTotals", project_id=fields.String(), **_counts(*COUNTS))),
    scopes=many(shape("ScopeTotals", scope=fields.String(), **_counts("memories"))),
)
Activity = shape(
    "Activity",
    by=one_of(*PERIODS),
    periods=many(shape("ActivityPeriod", start=fields.Date(), **_counts("sessions", "events", "memories"))),
)


@routes.endpoint_for("GET", "/overview", role=Role.READ, answer=Overview)
def get_overview() -> Json:
    """Count the sessions, passages, vectors and live memories that you can see."""
    with runtime().catalog.reading() as db:
        return overview(db, grant())


@routes.endpoint_for("GET", "/overview/activity", role=Role.READ, query=ActivityQuery, answer=Activity)
def get_activity(by: str | None = None, time_zone: str | None = None, utc_offset: int | None = None) -> Json:
    """Count the sessions started and the memories stored in each of the last 30 days, 26 weeks or 24 months."""
    with runtime().catalog.reading() as db:
        return activity(db, grant(), by=by, zone=_zone(time_zone, utc_offset))
