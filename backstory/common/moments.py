"""The spellings of a time that every interface takes: a date, a time, an age, `today` or `yesterday`."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

SPELLINGS = "a date (2026-03-01), a time (2026-03-01T20:00), an age (12h, 3d, 2w), today or yesterday"

_AGE = re.compile(r"([0-9]{1,6})([hdw])")
_HOURS = {"h": 1, "d": 24, "w": 168}
_DAYS_BACK = {"today": 0, "yesterday": 1}


def read_moment(text: str, zone: tzinfo | None, time_of_day: time) -> datetime:
    """A whole day means `time_of_day` on it. With no zone, it is this machine's. Raises ValueError."""
    spelling = text.strip().lower()
    try:
        if age := _AGE.fullmatch(spelling):
            return datetime.now(UTC) - timedelta(hours=int(age[1]) * _HOURS[age[2]])
        if spelling in _DAYS_BACK:
            day = datetime.now(zone).date() - timedelta(days=_DAYS_BACK[spelling])
            moment = datetime.combine(day, time_of_day)
        elif len(spelling) <= len("2026-03-01"):
            moment = datetime.combine(date.fromisoformat(spelling), time_of_day)
        else:
            moment = datetime.fromisoformat(spelling.upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except OverflowError as error:
        raise ValueError(error) from None
