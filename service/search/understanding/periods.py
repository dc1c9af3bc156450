"""The days, months and years that a query names, in UTC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from service.passages.traits import MONTHS

YEARS_BACK = 10  # a date without a year means that date in any of these
MOST_DATES = 4  # more than this come from a pasted log, and say nothing of when the answer was given

_MONTH_NUMBERS = {month[:3].lower(): number for number, month in enumerate(MONTHS, 1)}
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?!\d)"
_DATE = re.compile(
    rf"""\b(?:
        (?P<iso>{_YEAR}-\d\d(?:-\d\d)?)(?:T\d\d)?
      | (?:(?P<day_first>{_DAY})(?:st|nd|rd|th)?\ (?:of\ )?|(?P<within>in|during|of|last)\ )?
        (?P<month>{"|".join([*MONTHS, *_MONTH_NUMBERS, "sept"])})\b
        (?:\.?\ (?P<day>{_DAY})(?:st|nd|rd|th)?)?(?:,?\ ?(?P<year>{_YEAR}))?
      | (?:in|during|of|spring|summer|autumn|fall|winter)\ (?P<year_alone>{_YEAR})
      | (?P<relative>today|yesterday|(?:this|last)\ (?:week|month))
    )\b""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# How many days before today each period begins and ends. They are generous, since people use these words loosely.
_RELATIVE = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (7, 0),
    "last week": (14, 3),
    "this month": (31, 0),
    "last month": (62, 14),
}


class Period(NamedTuple):
    start: datetime
    end: datetime  # the first moment after it


def named_periods(text: str, now: datetime) -> tuple[list[Period], str]:
    """Return the periods, and the words that name them."""
    dates = {found[0]: periods for found in _DATE.finditer(text) if (periods := list(_periods(found, now)))}
    if len(dates) > MOST_DATES:
        return [], ""
    return [period for periods in dates.values() for period in periods], " ".join(dates)


def _periods(found: re.Match[str], now: datetime) -> Iterator[Period]:
    if found["relative"]:
        today = now.replace(hour=0, minute=0, second=0, microsecond=0)
        first, last = _RELATIVE[found["relative"].lower()]
        yield Period(today - timedelta(first), today - timedelta(last - 1))
    elif found["iso"] or found["year_alone"]:
        yield from _calendar_period(*map(int, (found["iso"] or found["year_alone"]).split("-")))
    # Alone, "may" and "march" are verbs, and April and June are people.
    elif (day := found["day_first"] or found["day"]) or found["year"] or found["within"]:
        for year in [int(found["year"])] if found["year"] else range(now.year - YEARS_BACK, now.year + 1):
            yield from _calendar_period(year, _MONTH_NUMBERS[found["month"][:3].lower()], int(day) if day else None)


def _calendar_period(year: int, month: int | None = None, day: int | None = None) -> Iterator[Period]:
    with suppress(ValueError):  # there is no such day
        if month is None:
            yield Period(datetime(year, 1, 1, tzinfo=UTC), datetime(year + 1, 1, 1, tzinfo=UTC))
        elif day is None:
            start = datetime(year, month, 1, tzinfo=UTC)
            yield Period(start, (start + timedelta(31)).replace(day=1))
        else:
            start = datetime(year, month, day, tzinfo=UTC)
            yield Period(start, start + timedelta(1))
