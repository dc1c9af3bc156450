"""The days, months and years that a query names, by the calendar of the asker's time zone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from service.passages.traits import MONTHS

YEARS_BACK = 10  # a date without a year means that date in any of these
LATELY_DAYS = 14
MOST_DATES = 4  # more than this come from a pasted log, and say nothing of when the answer was given

_MONTH_NUMBERS = {month[:3].lower(): number for number, month in enumerate(MONTHS, 1)}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "ten": 10, "few": 3}
_DAYS_BACK = {"today": 0, "this morning": 0, "this afternoon": 0, "this evening": 0, "tonight": 0}
_DAYS_BACK |= {"yesterday": 1, "last night": 1, "day before yesterday": 2}
_DAYS_IN = {"hour": 1 / 24, "day": 1, "week": 7, "month": 31, "year": 366}
_YEAR, _DAY, _COUNT = r"(?:19|20)\d\d", r"\d\d?(?!\d)", rf"\d{{1,3}}|{'|'.join(_COUNTS)}"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})(?!,?\ (?:the\ )?\d|,?\ (?:{'|'.join(MONTHS)}))"
_SURELY_A_TIME = rf"""
    (?P<iso>{_YEAR}(?:-\d\d(?:-\d\d)?|/{_DAY}/{_DAY}))(?:T\d\d)?
  | (?P<year_last>{_DAY}(?P<mark>[./]){_DAY}(?P=mark){_YEAR})
  | (?:(?P<day_first>{_DAY})(?:st|nd|rd|th)?\ (?:of\ )?|(?P<within>in|during|of|last)\ )?
    (?P<month>{"|".join([*MONTHS, *_MONTH_NUMBERS, "sept"])})\b
    (?:\.?\ (?P<day>{_DAY})(?:st|nd|rd|th)?)?(?:,?\ ?(?P<year>{_YEAR}))?
  | (?:in|during|of|spring|summer|autumn|fall|winter)\ (?P<year_alone>{_YEAR})
  | (?P<near_day>{"|".join(map(re.escape, _DAYS_BACK))})
  | (?P<count>{_COUNT})\ (?P<unit>day|week|month)s?\ (?:ago|back)
  | (?:(?:last|past)\ (?P<span>{_COUNT})|past|last(?=\ hour))\ (?P<span_unit>{"|".join(_DAYS_IN)})s?
  | (?P<which>this|last)\ (?P<current_unit>week|month)
"""
# "The Friday deploy" and "how did we fix it last time" name no period, and a trip "last year" may have been told of
# today. So these count only if nothing else is asked.
_PERHAPS_A_TIME = rf"""
    (?:last\ )?{_WEEKDAY}
  | (?:last|this|(?:over|at|on|during)\ the)\ (?P<weekend>weekend)
  | (?P<which_year>this|last)\ year
  | (?P<lately>lately|recently|last\ time)
"""
_FLAGS = re.IGNORECASE | re.VERBOSE | re.ASCII
_DATE = re.compile(
    rf"\b(?P<since>since\ )?(?:{_SURELY_A_TIME} | (?:(?:last|on|this)\ |(?<=since\ )){_WEEKDAY})\b", _FLAGS
)
_DATE_OR_HINT = re.compile(rf"\b(?P<since>since\ )?(?:{_SURELY_A_TIME} | {_PERHAPS_A_TIME})\b", _FLAGS)


class Period(NamedTuple):
    start: datetime
    end: datetime  # the first moment after it


def named_periods(text: str, now: datetime, *, with_hints: bool = False) -> tuple[list[Period], str]:
    """Return the periods, and the words that name them. `now` is in the asker's time zone."""
    dates: dict[str, list[Period]] = {}
    for found in (_DATE_OR_HINT if with_hints else _DATE).finditer(text):
        periods = list(_periods(found, now))
        if found["since"] and (starts := [period.start for period in periods if period.start <= now]):
            periods = [Period(max(starts), _midnight(now) + timedelta(1))]
        dates |= {found[0]: periods} if periods else {}
    if len(dates) > MOST_DATES:
        return [], ""
    return [period for periods in dates.values() for period in periods], " ".join(dates)


def _periods(found: re.Match[str], now: datetime) -> Iterator[Period]:
    if year_first := found["iso"] or found["year_alone"]:
        yield from _calendar_period(now.tzinfo, *map(int, re.split("[-/]", year_first)))
    elif found["year_last"]:
        first, second, year = map(int, found["year_last"].split(found["mark"]))
        yield from _calendar_period(now.tzinfo, year, second, first)
        if found["mark"] == "/" and first != second:  # Americans put the month first.
            yield from _calendar_period(now.tzinfo, year, first, second)
    elif not found["month"]:
        yield _relative_period(found, now)
    # Alone, "may" and "march" are verbs, and April and June are people.
    elif (day := found["day_first"] or found["day"]) or found["year"] or found["within"]:
        month = _MONTH_NUMBERS[found["month"][:3].lower()]
        for year in [int(found["year"])] if found["year"] else range(now.year - YEARS_BACK, now.year + 1):
            yield from _calendar_period(now.tzinfo, year, month, int(day) if day else None)


def _relative_period(found: re.Match[str], now: datetime) -> Period:
    said, today = {name: words.lower() for name, words in found.groupdict().items() if words}, _midnight(now)
    if "lately" in said:
        return Period(today - timedelta(LATELY_DAYS), today + timedelta(1))
    if "which_year" in said:
        return next(_calendar_period(today.tzinfo, today.year - (said["which_year"] == "last")))
    if "span_unit" in said:
        days = _number(said.get("span", "1")) * _DAYS_IN[said["span_unit"]]
        return Period((now if said["span_unit"] == "hour" else today) - timedelta(days), today + timedelta(1))
    if "weekend" in said:
        is_the_one_before = today.weekday() >= _WEEKDAYS.index("saturday") and "last" in found[0].lower()
        saturday = today - timedelta((today.weekday() - _WEEKDAYS.index("saturday")) % 7 + 7 * is_the_one_before)
        return Period(saturday, saturday + timedelta(2))
    if "near_day" in said:
        return _units_back(today, "day", _DAYS_BACK[said["near_day"]])
    if "weekday" in said:
        days = (today.weekday() - _WEEKDAYS.index(said["weekday"])) % 7
        return _units_back(today, "day", days or 7 * ("last" in found[0].lower()))
    if "which" in said:
        return _units_back(today, said["current_unit"], int(said["which"] == "last"))
    return _units_back(today, said["unit"], _number(said["count"]))


def _units_back(today: datetime, unit: str, count: int) -> Period:
    """The whole day, week or month that lies so many before the present one. A week begins on Monday."""
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
        return next(_calendar_period(today.tzinfo, year, month + 1))
    start = today - timedelta(count * _DAYS_IN[unit] + (today.weekday() if unit == "week" else 0))
    return Period(start, start + timedelta(_DAYS_IN[unit]))


def _midnight(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)


def _number(words: str) -> int:
    return int(words) if words.isdigit() else _COUNTS[words]


def _calendar_period(
    zone: tzinfo | None, year: int, month: int | None = None, day: int | None = None
) -> Iterator[Period]:
    with suppress(ValueError):  # there is no such day
        if month is None:
            yield Period(datetime(year, 1, 1, tzinfo=zone), datetime(year + 1, 1, 1, tzinfo=zone))
        elif day is None:
            start = datetime(year, month, 1, tzinfo=zone)
            yield Period(start, (start + timedelta(31)).replace(day=1))
        else:
            start = datetime(year, month, day, tzinfo=zone)
            yield Period(start, start + timedelta(1))
