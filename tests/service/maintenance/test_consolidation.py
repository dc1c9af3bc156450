import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.memories.sameness import keys_of

LOOK_ALIKES = [
    ("pool size is 20", "pool size is 200"),
    ("retry on 409", "do not retry on 409"),
    ("copy a to b", "copy b to a"),
    ("staging runs PG 15", "production runs PG 16"),
    ("allow force pushes", "block force pushes"),
]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The cache uses Redis.", "cache uses Redis"),
        ("Lint first. Then push.", "lint first. then push"),
        ("Don\u2019t retry on 409!", "do not  retry on 409"),
        ("After a deploy, run the tests", "after deploy run tests"),
        ("Caf\u00e9 opens late", "cafe\u0301 opens late"),
    ],
)
def test_rewordings_are_one_statement(one, other):
    assert keys_of(one) == keys_of(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *LOOK_ALIKES,
        ("branch Main", "branch main"),
        ("use the module Queue here", "use the module queue here"),
        ("Default branch: Main", "Default branch: main"),
        ("develop vs. Main", "develop vs. main"),
        ("Zweig \u00dcbung", "Zweig \u00fcbung"),
        ("the country is NO", "the country is no"),
        ("PATH is read", "path is read"),
        ("pass -v", "pass -V"),
        ("set API_KEY", "set api_key"),
        ("limit is 10 Mb", "limit is 10 mb"),
        ("x > 5", "x < 5"),
        ("offset is -5", "offset is 5"),
        ("use C++", "use C"),
        ("rename User to user", "rename user to User"),
        ("server a runs nginx", "the server runs nginx"),
        ("use plan A", "use plan"),
        ("copy a to b", "copy to b"),
        ("a few tests fail", "few tests fail"),
        ("no, retry", "no retry"),
        ("we use Redis", "we used Redis"),
        ("it works", "it works?"),
        ("run git add .", "run git add"),
        ('split on ", "', 'split on ","'),
    ],
)
def test_small_differences_make_another_statement(one, other):
    assert keys_of(one).statement_key != keys_of(other).statement_key


@pytest.mark.parametrize(
    ("one", "other", "conflict"),
    [
        ("The cache uses Redis", "cache doesn't use Redis", True),
        ("always squash commits", "never squash commits", True),
        ("pin pool_size=20", "pin pool_size=25", True),
        ("needs v1.2", "needs v1.3", True),
        ("retry three times", "retry five times", True),
        ("we use Redis", "we used Redis", False),
        ("node-1 runs Redis", "node-2 runs Redis", False),
        ("Caching is enabled.", "caching is disabled", True),
        ("Build with the cache", "Build without the cache", True),
        ("Never deploy without tests", "Always deploy with tests", False),
        ("Caching is not enabled", "Caching is disabled", False),
    ],
)
def test_a_conflict_is_another_number_or_negation(one, other, conflict):
    first, second = keys_of(one), keys_of(other)
    assert (first.shape_key == second.shape_key and first.stance_key != second.stance_key) == conflict


def test_look_alikes_all_stay_and_conflicts_point_from_the_newer(keeper):
    # The later flush comes first, so that order of arrival can't pass for order in time.
    newer = keeper.flush("s2", *(pair[1] for pair in LOOK_ALIKES), timestamp="2026-03-02T00:00:00Z")
    keeper.run()
    older = keeper.flush("s1", *(pair[0] for pair in LOOK_ALIKES), timestamp="2026-03-01T00:00:00Z")
    assert keeper.run()["counts"]["consolidation"] == {"keep": 5, "link_conflict": 2}
    for text in itertools.chain(*LOOK_ALIKES):
        assert text in keeper.recalled(text)
    assert [keeper.edges(uid, "CONFLICTS_WITH") for uid in newer] == [[older[0]], [older[1]], [], [], []]
    assert not any(keeper.edges(uid, "CONFLICTS_WITH") for uid in older)


def test_likeness_does_not_chain_and_an_empty_run_leaves_a_record(keeper):
    texts = ["cache uses Redis", "cache and queue use Redis", "queue retries 3 times"]
    keeper.flush("s1", *texts)
    first = keeper.run()
    before = keeper.snapshot()
    second = keeper.run()
    assert keeper.live() == sorted(texts)
    assert (second["state"], second["total"], second["changes"]) == ("applied", 0, [])
    assert keeper.snapshot() == before
    listed = keeper.api.get("/v2/maintenance", scope="project:api").json()["runs"]
    assert [run["run_id"] for run in listed] == [second["run_id"], first["run_id"]]


def test_a_restatement_is_merged_in_and_its_support_outlives_the_first_session(keeper):
    (survivor,) = keeper.flush("s1", "The cache uses Redis.")
    keeper.run()
    (restatement,) = keeper.flush("s2", {"content": "cache uses Redis", "importance": 9})
    run = keeper.run()
    assert [(c["action"], c["uid"], c["target"]) for c in run["changes"]] == [
        ("merge", restatement, survivor),
        ("reinforce", survivor, None),
    ]
    memory = keeper.memory(survivor)
    assert (memory["confidence"], memory["importance"], memory["sessions"]) == (0.9, 9, ["s1", "s2"])
    assert keeper.edges(survivor, "SUPERSEDES") == [restatement]
    assert keeper.recalled("cache") == ["The cache uses Redis."]
    keeper.api.job("DELETE", "/v2/sessions/s1")
    keeper.undo(run)
    assert keeper.memory(survivor)["sessions"] == ["s2"]


def test_only_another_session_reinforces(keeper):
    twice, alone, _ = keeper.flush("s1", {"content": "lint first", "confidence": 0.5}, "tag releases", "Tag releases.")
    keeper.flush("s2", {"content": "lint first", "confidence": 0.5})
    keeper.run()
    assert [(m["status"], m["confidence"]) for m in map(keeper.memory, (twice, alone))] == [
        ("active", 0.6),
        ("active", 0.8),
    ]


def test_a_doubtful_episode_is_set_aside_with_the_reason_but_a_pin_never_is(keeper):
    doubtful, *_ = keeper.flush(
        "s1",
        {"content": "maybe DNS", "confidence": 0.3},
        {"content": "maybe the proxy", "confidence": 0.3, "pinned": True},
        {"content": "Maybe the proxy.", "pinned": True},
    )
    keeper.run()
    assert keeper.memory(doubtful)["status_reason"] == "confidence 0.3 is below 0.6"
    assert keeper.live() == ["Maybe the proxy.", "maybe the proxy"]
    assert "maybe DNS" not in keeper.recalled("maybe DNS")


def test_a_series_is_linked_in_a_chain(keeper):
    keeper.flush("s1", *(f"build {number} passed" for number in range(30)))
    assert keeper.run()["counts"]["consolidation"] == {"keep": 30, "link_conflict": 29}


FACTS = st.tuples(
    st.sampled_from(["cache", "queue"]),
    st.sampled_from(["uses", "does not use"]),
    st.sampled_from(["port 8080", "port 8081"]),
)
WORDINGS = st.sampled_from(["{} {} {}", "The {} {} {}.", "{}  {} the {}!"])
EPISODES = st.tuples(FACTS, WORDINGS, st.sampled_from([0.6, 0.8, 1.0]), st.booleans())
PROJECTS = (f"p{number}" for number in itertools.count())


@settings(max_examples=15)
@given(st.lists(st.tuples(st.lists(EPISODES, min_size=1, max_size=6), st.booleans()), min_size=1, max_size=3))
def test_default_maintenance_loses_no_fact_and_a_second_run_changes_nothing(keeper, flushes):
    project = next(PROJECTS)
    scope, fact_of, said = f"project:{project}", {}, set()
    for number, (episodes, then_maintain) in enumerate(flushes):
        session, sent = f"{project}-{number}", []
        for fact, wording, confidence, pinned in episodes:
            fact_of[wording.format(*fact)] = fact
            said.add((fact, session))
            sent.append({"content": wording.format(*fact), "confidence": confidence, "pinned": pinned})
        keeper.flush(session, *sent, project_id=project)
        if then_maintain:
            keeper.run(scope=scope)
    keeper.run(scope=scope)
    live = keeper.memories(scope=scope)
    assert {(fact_of[memory["content"]], session) for memory in live for session in memory["sessions"]} == said
    assert {memory["status"] for memory in live} == {"active"}
    unpinned = [fact_of[memory["content"]] for memory in live if not memory["pinned"]]
    assert len(unpinned) == len(set(unpinned))
    assert keeper.run(scope=scope)["total"] == 0
    assert keeper.memories(scope=scope) == live
