"""The counts behind the console's overview."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from service.oversight.overview import Period
from tests.support.answers import remember
from tests.support.work import Work


def said(text, moment):
    return {"kind": "user_text", "text": text, "timestamp": moment.isoformat()}


def totals(caller):
    return caller.get("/v2/overview").json()["totals"]


def test_it_counts_only_what_the_grant_can_see(api):
    ana, ben = api(), api("ben", projects=["api"])
    ana.ingest("open", ["Retry on 409.", "Back off."])
    ana.ingest("closed", ["Salaries are due."], project="payroll")
    ana.ingest("mixed", ["It starts in one project."])
    ana.ingest("mixed", ["It goes on in another."], project="payroll", start=2)
    ana.ingest("private", ["It has no project."], project=None)
    for scope in ("project:api", "project:payroll", "user", "org"):
        ana.job("POST", "/v2/memories", scope=scope, content=f"A fact for {scope}.")
    ana.settle()

    assert totals(ana) == {"sessions": 4, "events": 6, "passages": 10, "embedded": 10, "memories": 4}
    assert [project["sessions"] for project in ana.get("/v2/overview").json()["projects"]] == [2, 2]
    assert ben.get("/v2/overview").json() == {
        "totals": {"sessions": 1, "events": 2, "passages": 4, "embedded": 4, "memories": 2},
        "projects": [{"project_id": "api", "sessions": 1, "events": 2, "passages": 3, "embedded": 3, "memories": 1}],
        "without_project": {"sessions": 0, "events": 0, "passages": 0, "embedded": 0, "memories": 0},
        "scopes": [{"scope": "project:api", "memories": 1}, {"scope": "org", "memories": 1}],
    }
    periods = ben.get("/v2/overview/activity").json()["periods"]
    assert [sum(period[name] for period in periods) for name in ("sessions", "events", "memories")] == [1, 2, 2]
    assert not any(totals(api(corpus=f"{ana.corpus}-other")).values())
    assert api(roles=["write"]).get("/v2/overview").status_code == 403


def test_a_scope_is_listed_once_with_its_shared_and_its_private_memories(api):
    ana = api()
    Work("Going forward, always sign releases.").send(ana, "s1", visibility="private")
    remember(ana, "Tag releases.")
    ana.settle()
    assert ana.get("/v2/overview").json()["scopes"] == [{"scope": "project:api", "memories": 2}]


def test_an_erased_project_leaves_neither_a_count_nor_its_name(api):
    ana = api()
    ana.ingest("s1", ["Salaries are due."], project="payroll")
    ana.settle()
    ana.job("DELETE", "/v2/sessions/s1")

    assert "payroll" not in ana.get("/v2/overview").text
    assert not any(totals(ana).values())
    assert not any(period["sessions"] for period in ana.get("/v2/overview/activity").json()["periods"])


def test_activity_goes_by_the_callers_days_and_reaches_back_to_the_latest_sessions(api):
    ana = api()
    evening = datetime.now(UTC).replace(hour=20) - timedelta(days=60)
    ana.ingest("old", [said("Two months ago.", evening)])
    ana.ingest("misdated", [said("A wrong clock.", evening + timedelta(days=900))])
    assert ana.get("/v2/overview/activity").json()["by"] == "week"

    evening += timedelta(days=57)
    ana.ingest("recent", [said("Three days ago.", evening)])
    for utc_offset, day in ((0, evening), (540, evening + timedelta(days=1))):
        answer = ana.get("/v2/overview/activity", by="day", utc_offset=utc_offset).json()
        assert [period["start"] for period in answer["periods"] if period["sessions"]] == [day.date().isoformat()]
    assert ana.get("/v2/overview/activity", by="year").json()["error"]["detail"].startswith("by")


def test_activity_follows_summer_time(api):
    ana, berlin = api(), ZoneInfo("Europe/Berlin")
    year = datetime.now(berlin).year - 1
    # No one offset puts both in their own months.
    for moment in (datetime(year, 7, 1, 0, 30, tzinfo=berlin), datetime(year, 12, 31, 23, 30, tzinfo=berlin)):
        ana.ingest(f"s{moment.month}", [said("Near midnight.", moment)])
    periods = ana.get("/v2/overview/activity", by="month", time_zone="Europe/Berlin").json()["periods"]
    assert [each["start"] for each in periods if each["sessions"]] == [f"{year}-07-01", f"{year}-12-01"]
    for name in ("Mars/Olympus", "../Berlin", "Europe", "x" * 400):
        assert ana.get("/v2/overview/activity", time_zone=name).status_code == 422
    assert ana.get("/v2/overview/activity", time_zone="Etc/Unknown", utc_offset=60).status_code == 200


@given(st.sampled_from(Period), st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_periods_follow_one_another_and_the_last_holds_the_present(period, now):
    edges = period.edges(now)
    lengths = {(later - earlier).days for earlier, later in pairwise(edges)}
    assert lengths <= {Period.DAY: {1}, Period.WEEK: {7}, Period.MONTH: {28, 29, 30, 31}}[period]
    assert edges[-2] <= now < edges[-1]
