import pytest

EVERY_STAGE = {"abstractor": "extractive", "retire_below": 0.3, "collector": ["decayed", "duplicate"]}


@pytest.fixture
def untidy(keeper):
    """A scope with work for every stage."""
    notes = [{"content": f"Redis holds {word}", "entities": ["Redis"]} for word in ("a1", "b2", "c3", "d4", "e5")]
    fading, doubtful = {"content": "old news", "decay": 1}, {"content": "maybe DNS", "confidence": 0.4}
    keeper.flush("s1", "pool size is 20", "tag releases", fading, timestamp="2020-01-01T00:00:00Z")
    keeper.flush("s2", "pool size is 200", "Tag releases.", doubtful, *notes)
    return keeper


def outline(run):
    return [
        (c["stage"], c["action"], c["reason"], c["content"], c["target"], c["target_content"]) for c in run["changes"]
    ]


def test_a_dry_run_shows_the_same_changes_and_makes_none(untidy):
    before = untidy.snapshot()
    preview = untidy.run(dry_run=True, **EVERY_STAGE)
    assert untidy.snapshot() == before
    assert untidy.api.post(f"/v2/maintenance/{preview['run_id']}/undo").status_code == 409
    run = untidy.run(**EVERY_STAGE)
    assert (preview["state"], run["state"]) == ("previewed", "applied")
    assert outline(preview) == outline(run)
    actions = {change["action"] for change in run["changes"]}
    assert actions == {"link_conflict", "keep", "merge", "reinforce", "set_aside", "abstract", "retire"}
    assert untidy.run(**EVERY_STAGE)["total"] == 0


def test_runs_are_undone_in_turn_and_a_second_undo_does_no_more(untidy):
    before = untidy.snapshot()
    first, second = untidy.run(), untidy.run(**EVERY_STAGE)
    for run in (second, first, first):
        undone = untidy.undo(run)
        assert (undone["state"], undone["undo"]["restored"]) == ("undone", run["total"])
    assert untidy.snapshot() == before
    assert {"old news", "maybe DNS", "Tag releases."} <= set(untidy.recalled("old news, DNS and releases"))


def test_undo_leaves_alone_what_has_changed_since(keeper):
    doubtful = [{"content": text, "confidence": 0.2} for text in ("edited", "deleted", "restated", "untouched")]
    edited, deleted, restated, untouched = keeper.flush("s1", *doubtful)
    run = keeper.run()
    keeper.patch(edited, status="active")
    keeper.api.job("DELETE", f"/v2/memories/{deleted}")
    keeper.flush("s2", "restated")
    assert keeper.undo(run)["undo"] == {"restored": 1, "left_alone": 2, "deleted": 0}
    assert [keeper.memory(uid)["status"] for uid in (edited, restated, untouched)] == ["active", "stale", "new"]
    assert keeper.live() == ["edited", "restated", "untouched"]


def test_changes_and_runs_are_paged(keeper):
    uids = keeper.flush("s1", *(f"note n{number}" for number in range(130)))
    run = keeper.run()
    rest = keeper.api.get(f"/v2/maintenance/{run['run_id']}", cursor=run["next_cursor"]).json()
    assert [change["uid"] for change in run["changes"] + rest["changes"]] == uids
    assert rest["next_cursor"] is None
    keeper.run()
    cursor = keeper.api.get("/v2/maintenance", limit=1).json()["next_cursor"]
    assert [each["run_id"] for each in keeper.api.get("/v2/maintenance", cursor=cursor).json()["runs"]] == [
        run["run_id"]
    ]


def test_a_run_needs_the_roles_and_is_seen_only_within_its_scope(keeper, api):
    project, personal = keeper.run(), keeper.run(scope="user")
    assert api(roles=["read", "write"]).post("/v2/maintenance", scope="project:api").status_code == 403
    assert api(roles=["admin"]).post("/v2/maintenance", scope="org").status_code == 403
    assert api(roles=["admin"]).post(f"/v2/maintenance/{keeper.run(scope='org')['run_id']}/undo").status_code == 403
    outsider = api("bo", projects=["web"])
    assert outsider.post("/v2/maintenance", scope="project:api").status_code == 403
    assert [run["scope"] for run in outsider.get("/v2/maintenance").json()["runs"]] == ["org"]
    for caller in (outsider, api(corpus="elsewhere")):
        for run in (project, personal):
            assert caller.get(f"/v2/maintenance/{run['run_id']}").status_code == 404
            assert caller.post(f"/v2/maintenance/{run['run_id']}/undo").status_code == 404


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"retire_below": 2}, "retire_below"),
        ({"hard_delete": True}, "hard_delete"),
        ({"collector": ["old"]}, "collector"),
        ({"abstractor": "chat"}, "BACKSTORY_CHAT_URL"),
        ({"chat_url": "x"}, "chat_url"),
    ],
)
def test_a_bad_option_is_refused_by_name(keeper, options, named):
    response = keeper.api.post("/v2/maintenance", scope="project:api", **options)
    assert response.status_code == 422
    assert named in response.json()["error"]["detail"]


def test_beat_takes_only_ripe_memories_and_respects_an_undo(keeper, stack, wait_until):
    def ripen(*uids):
        stack.sql("UPDATE memories SET changed_at = now() - interval '2 minutes' WHERE uid = ANY(%s)", [list(uids)])

    (undone,) = keeper.flush("s1", "undone")
    (only_undone,) = keeper.flush("s2", "undone", project_id="web")
    keeper.undo(keeper.run())
    keeper.undo(keeper.run(scope="project:web"))
    ripe, young = keeper.flush("s1", "ripe", "young")
    ripen(undone, only_undone, ripe)
    wait_until(lambda: keeper.memory(ripe)["status"] == "active")
    assert [keeper.memory(uid)["status"] for uid in (undone, young)] == ["new", "new"]
    runs = keeper.api.get("/v2/maintenance").json()["runs"]
    assert [run["scope"] for run in runs if run["started_by"] is None] == ["project:api"]
