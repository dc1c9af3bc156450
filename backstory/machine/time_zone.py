"""This machine's time zone, by which its user means "yesterday"."""

import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo


@cache
def local_time_zone() -> str | None:
    """Its IANA name, or None if it has none, as with `TZ=EST5`."""
    import tzlocal  # here, because few commands need it

    try:
        with warnings.catch_warnings(action="ignore"):
            return ZoneInfo(tzlocal.get_localzone_name()).key
    except (LookupError, OSError, TypeError, ValueError):
        return None


def with_time_zone(request: Mapping[str, Any]) -> dict[str, Any]:
    return {**request, "time_zone": request.get("time_zone") or local_time_zone()}
