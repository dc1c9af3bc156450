from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.search.understanding.periods import named_periods
from service.search.understanding.query import Query

NOW = datetime(2026, 3, 18, 15, tzinfo=UTC)


def days(text):
    return [(str(start.date()), str(end.date())) for start, end in named_periods(text, NOW, with_hints=True)[0]]


@pytest.mark.parametrize(
    "date", ["3 May 2023", "May 3, 2023", "the 3rd of may 2023", "2023-05-03", "2023-05-03T10:00Z"]
)
def test_spellings_of_a_day(date):
    assert days(f"what broke on {date}?") == [("2023-05-03", "2023-05-04")]


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("Dec 2024", ("2024-12-01", "2025-01-01")),
        ("in 2024", ("2024-01-01", "2025-01-01")),
        ("yesterday", ("2026-03-17", "2026-03-18")),
        ("last week", ("2026-03-09", "2026-03-16")),
        ("last month", ("2026-02-01", "2026-03-01")),
        ("3 days ago", ("2026-03-15", "2026-03-16")),
        ("two weeks ago", ("2026-03-02", "2026-03-09")),
        ("in the last 3 days", ("2026-03-15", "2026-03-19")),
        ("last Thursday", ("2026-03-12", "2026-03-13")),
        ("last Wednesday", ("2026-03-11", "2026-03-12")),
        ("since Friday", ("2026-03-13", "2026-03-19")),
        ("since 2 March", ("2026-03-02", "2026-03-19")),
        ("over the weekend", ("2026-03-14", "2026-03-16")),
        ("past 48 hours", ("2026-03-16", "2026-03-19")),
        ("10 days back", ("2026-03-08", "2026-03-09")),
        ("last year", ("2025-01-01", "2026-01-01")),
        *((date, ("2025-12-28", "2025-12-29")) for date in ("2025/12/28", "28.12.2025", "12/28/2025", "28/12/2025")),
        ("on Monday, 2 March 2026", ("2026-03-02", "2026-03-03")),
    ],
)
def test_other_periods(text, period):
    assert days(text) == [period]


def test_a_date_without_a_year_is_in_any_recent_year():
    assert {("2025-06-01", "2025-07-01"), ("2021-06-01", "2021-07-01")} <= set(days("the trip in June"))


@pytest.mark.parametrize(
    "text", ["may I ask June", "port 2024", "31 February 2023", " ".join(f"2024-01-0{day} ok" for day in range(1, 9))]
)
def test_what_names_no_period(text):
    assert named_periods(text, NOW) == ([], "")


@given(st.lists(st.sampled_from(["in", "May", "sept", "0", "31", "99", "2024", "2024-13", "2024-02-30", ",", "of"])))
def test_every_period_ends_after_it_starts(words):
    assert all(start < end for start, end in named_periods(" ".join(words), NOW)[0])


def test_a_bare_weekday_or_lately_is_a_time_only_if_nothing_else_is_asked():
    for text in ("what did I do Saturday", "Thursday's work", "what was I working on last time"):
        assert Query.parse(text).is_only_about_time
    for text in ("the Friday deploy", "how did we fix the cache last time", "where did we camp last year"):
        assert not Query.parse(text).periods
