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
    assert lines[5:] == ["## Memories", "- [2026-03-01, project] major", "- [2026-03-01, project] minor"]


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
