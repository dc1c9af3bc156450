"""Haystacks too large to score whole. Their filler repeats, so that little has to be embedded."""

import uuid

import pytest

from service.search.haystack.haystack import SMALL_PASSAGES
from tests.support.answers import previews

PROJECTS = [f"p{number}" for number in range(4)]
FILLER = [f"the {thing} is {state}" for thing in ("build", "queue", "cache") for state in ("slow", "green", "stuck")]
BROKEN = "The automobile would not start."
REPLIES = ["Yes.", "No, it timed out.", "Only partly.", "It never started."]
DATED = "We finally moved the build to other machines."


@pytest.fixture(scope="module")
def ana(stack):
    ana = stack.api(corpus=f"corpus-{uuid.uuid4().hex[:12]}")
    filler = [{"kind": "assistant_text", "text": text, "timestamp": "2025-01-01T00:00Z"} for text in FILLER]
    ana.ingest("distinct", [f"note {number} on the office plants" for number in range(400)], "p0")
    for number in range(2):
        ana.ingest(f"filler{number}", filler * (SMALL_PASSAGES // len(FILLER) + 1), "p0")
    ana.ingest("needles", [BROKEN, "E_DISK_77 means the stuck is the queue", "a <=> b"], "p0")
    ana.ingest("dated", [{"kind": "assistant_text", "text": DATED, "timestamp": "2024-05-03T10:00Z"}], "p0")
    for number, reply in enumerate(REPLIES):
        ana.ingest(
            f"night{number}", ["Did the nightly backup succeed?", {"kind": "assistant_text", "text": reply}], "p0"
        )
    for project in PROJECTS[1:]:
        ana.ingest(project, [f"heron nests in {project}"], project)
    ana.settle(120)
    return ana


@pytest.mark.parametrize("projects", [PROJECTS[:1], PROJECTS], ids=["one project", "many"])
def test_words_meaning_and_each_filter_find_their_passage(ana, projects):
    def first(query, **filters):
        return previews(ana.search(query, projects=projects, **filters))[:1]

    needle = ["E_DISK_77 means the stuck is the queue"]
    assert first("car engine trouble") == first("car engine trouble", kinds=["turn"]) == [BROKEN]
    assert first("E_DISK_77") == first('"stuck is the queue"') == first('"is the"') == needle
    assert first("queue", since="2025-06-01") == first("queue", session_uid="needles") == needle
    assert needle[0] in previews(ana.search("what did I say about the queue", projects=projects))
    assert DATED in previews(ana.search("slow stuck build on 3 May 2024", projects=projects))
    assert first('"<=>"') == ["a <=> b"]
    assert first("slow cache", until="2025-06-01") == ["the cache is slow"]
    assert first("zxqv plorth") == first("queue", kinds=["tool"]) == first('"never said"') == []


def test_a_large_haystack_keeps_to_its_projects(ana):
    def nests(**options):
        return sorted(text.split()[-1] for text in previews(ana.search("heron", **options)) if "heron" in text)

    assert nests() == PROJECTS[1:]
    assert nests(projects=["p0", "p1"]) == ["p1"]


def test_each_reply_to_a_repeated_question_is_found(ana):
    assert set(REPLIES) <= set(previews(ana.search("did the nightly backup succeed")))


def test_a_role_or_a_set_of_sessions_narrows_the_shortlist(ana):
    def found(query="did the nightly backup succeed", **filters):
        return set(previews(ana.search(query, **filters)))

    assert set(REPLIES) <= found(role="assistant")
    assert not set(REPLIES) & found(role="user")
    assert set(REPLIES) & found(exclude_sessions=["night0", "night1"], owner="me") == set(REPLIES[2:])
    assert found("the queue is stuck", role="user") >= {"E_DISK_77 means the stuck is the queue"}
    assert found('"stuck is the queue"', role="assistant") == found(owner="bo") == set()
