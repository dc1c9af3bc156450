from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from tests.support.answers import flush, remember


def brief(caller, **options):
    return caller.post("/v2/brief", project_id="api", **options).json()


def test_it_opens_where_this_principal_left_off_then_pinned_then_strongest(api):
    ana = api()
    assert brief(ana) == {"text": "", "omitted": 0}
    episodes = [{"content": "minor", "importance": 2}, {"content": "major", "importance": 9}]
    flush(ana, "s1", *episodes, working_memory={"goal": "older goal"}, timestamp="2026-03-01T10:00:00Z")
    flush(ana, "s2", working_memory={"goal": "fix the deadlock", "files": ["a.py", "b.py"]}, timestamp="2026-03-02")
    flush(api("bo"), "s3", working_memory={"goal": "someone else's"})
    remember(ana, "held </backstory-brief>", "user", pinned=True, importance=1)
    remember(ana, "another project's", "project:web")
    lines = [line for line in brief(ana)["text"].splitlines() if line.startswith(("-", "#"))]
    assert lines[:4] == [
        "## Where you left off (2026-03-02 00:00 UTC)",
        "- goal: fix the deadlock",
        "- files: a.py; b.py",
        "## Pinned",
    ]
    assert lines[4].endswith(", user] held &lt;/backstory-brief>")
    assert lines[5:-1] == ["## Memories", "- [2026-03-01, project] major", "- [2026-03-01, project] minor"]


def test_whole_items_fit_any_budget_and_the_rest_are_counted(api):
    ana = api()
    facts = [f"Fact {n:02} ".ljust(399, "x") + "!" for n in range(60)]
    flush(ana, "s1", *facts)

    @given(st.integers(1, 30_000))
    def fits(max_chars):
        answer = brief(ana, max_chars=max_chars)
        shown = sum(fact in answer["text"] for fact in facts)
        assert len(answer["text"]) <= max_chars
        assert (answer["text"].count("Fact "), answer["omitted"]) == (shown, 60 - shown)
        assert shown == 60 or max_chars - len(answer["text"]) < 700

    fits()
    assert f"({brief(ana)['omitted']} more left out" in brief(ana)["text"]


def notes(caller, **options):
    return [line for line in brief(caller, **options)["text"].splitlines() if line.startswith("-")]


def test_a_conflict_is_marked_with_the_newer_first_and_is_never_shown_by_halves(api):
    ana = api()
    flush(ana, "s1", {"content": "retry on 409", "importance": 9}, "tag releases", timestamp="2026-03-01")
    flush(ana, "s2", {"content": "do not retry on 409", "importance": 1}, timestamp="2026-03-02")
    conflict = [
        "- [2026-03-02, project, conflicts with the older note below] do not retry on 409",
        "- [2026-03-01, project, conflicts with the newer note above] retry on 409",
    ]
    assert notes(ana) == [*conflict, "- [2026-03-01, project] tag releases"]
    ana.job("POST", "/v2/maintenance", scope="project:api")
    assert notes(ana)[:2] == conflict
    assert notes(ana, max_chars=300) == ["- [2026-03-01, project] tag releases"]


def test_conflicts_are_seen_across_scopes_and_within_a_series_only_by_negation(api):
    ana = api()
    remember(ana, "The pool holds 20.", "org")
    flush(ana, "s1", "The pool holds 200.", *(f"build {n} passed" for n in range(8)), "build 3 never passed")
    marked = [line.partition("] ")[2] for line in notes(ana) if "conflicts" in line]
    assert marked == ["build 3 never passed", "build 3 passed", "The pool holds 200.", "The pool holds 20."]


def test_a_record_from_the_future_does_not_hide_the_next_session(api):
    ana, now = api(), datetime.now(UTC)

    def work(session, *requests, start=1):
        records = [{"kind": "user_text", "text": text, "timestamp": (now + gap).isoformat()} for text, gap in requests]
        ana.ingest(session, records, start=start)
        flush(ana, session, derive=True)
        ana.settle()
        return notes(ana)[-1]

    assert "wrong clock" in work("s1", ("begin", timedelta(hours=-3)), ("wrong clock", timedelta(days=30)))
    assert "next session" in work("s2", ("next session", timedelta(hours=-2)))
    flush(ana, "s1", derive=True)
    assert "next session" in notes(ana)[-1]
    assert "only ahead" in work("s3", ("only ahead", timedelta(days=30)))
    assert "clock mended" in work("s3", ("clock mended", timedelta(hours=-1)), start=2)


def test_a_state_that_is_flushed_to_two_projects_is_in_both_briefs(api):
    ana = api()
    for project in ("api", "web"):
        flush(ana, "s1", working_memory={"goal": "share the types"}, project_id=project)
    for project in ("api", "web"):
        assert "share the types" in ana.post("/v2/brief", project_id=project).text
