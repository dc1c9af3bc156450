LONG_AGO = "2020-01-01T00:00:00Z"
EVERY_STAGE = {"abstractor": "extractive", "retire_below": 0.3, "collector": ["decayed", "duplicate"]}
NOTES = [{"content": f"Redis holds {word}", "entities": ["Redis"]} for word in ("a1", "b2", "c3", "d4", "e5")]


def apply(keeper, preview, **body):
    return keeper.api.job("POST", f"/v2/maintenance/{preview['run_id']}/apply", **body)


def error_of(keeper, path):
    return keeper.api.http.post(path, headers={"Prefer": "wait=30"}).json()["error"]


def outline(run, state):
    return [(change["action"], change["content"]) for change in run["changes"] if change["state"] == state]


def test_applying_makes_the_previewed_changes_once_and_no_others(keeper):
    keeper.flush("s1", "pool size is 20", "tag releases", {"content": "old news", "decay": 1}, timestamp=LONG_AGO)
    keeper.flush("s2", "pool size is 200", "Tag releases.", {"content": "maybe DNS", "confidence": 0.4}, *NOTES)
    before = keeper.snapshot()
    preview = keeper.run(dry_run=True, **EVERY_STAGE)
    latecomers = keeper.flush("s3", {"content": "older news", "decay": 1}, "tag releases!", timestamp=LONG_AGO)

    run = apply(keeper, preview)

    assert (outline(run, "applied"), run["skipped"]) == (outline(preview, "planned"), 0)
    assert [keeper.memory(uid)["status"] for uid in latecomers] == ["new", "new"]
    assert (run["preview"], keeper.reread(preview)["applied_as"]) == (preview["run_id"], run["run_id"])
    assert apply(keeper, preview) == run
    assert keeper.api.post(f"/v2/maintenance/{run['run_id']}/apply").status_code == 409
    keeper.undo(run)
    assert keeper.snapshot()[2:] == before
    assert run["run_id"] in error_of(keeper, f"/v2/maintenance/{preview['run_id']}/apply")["detail"]


def test_what_no_longer_holds_is_named_and_the_rest_is_made(keeper):
    fading = [{"content": text, "decay": 1} for text in ("faded", "pinned since", "deleted since")]
    _, pinned, deleted, *_ = keeper.flush("s1", *fading, "pool is 1", "pool is 2", timestamp=LONG_AGO)
    preview = keeper.run(dry_run=True, retire_below=0.3)
    keeper.run()
    keeper.patch(pinned, pinned=True)
    keeper.api.job("DELETE", f"/v2/memories/{deleted}")

    run = apply(keeper, preview)

    assert outline(run, "applied") == [("retire", "faded")]
    assert {("retire", "pinned since"), ("keep", "faded"), ("link_conflict", "pool is 2")} < {*outline(run, "skipped")}
    assert (run["total"], run["skipped"]) == (1, preview["total"] - 1)
    assert keeper.live() == ["pinned since", "pool is 1", "pool is 2"]


def test_a_summary_that_was_deleted_or_whose_source_was_corrected_is_not_made(keeper):
    first, *_ = keeper.flush("s1", *NOTES)
    keeper.run()
    previews = [keeper.run(dry_run=True, abstractor="extractive") for _ in range(2)]
    keeper.api.job("DELETE", f"/v2/memories/{apply(keeper, previews[0])['changes'][0]['uid']}")
    assert apply(keeper, previews[1], force=True)["total"] == 0
    preview = keeper.run(dry_run=True, abstractor="extractive", force=True)
    keeper.api.job("POST", "/v2/memories", scope="project:api", content="Redis holds nothing", supersedes=first)
    assert (preview["total"], apply(keeper, preview)["total"], keeper.abstractions()) == (1, 0, [])


def test_a_stopped_run_is_applied_only_by_force_and_only_as_it_was_shown(keeper):
    keeper.flush("s1", *({"content": f"note n{n}", "decay": int(n < 6)} for n in range(25)), timestamp=LONG_AGO)
    keeper.run()
    stopped = keeper.run(retire_below=0.3, hard_delete=True)
    assert "6 of 25" in error_of(keeper, f"/v2/maintenance/{stopped['run_id']}/apply")["detail"]
    keeper.flush("s2", *({"content": f"late n{n}", "decay": 1} for n in range(5)), timestamp=LONG_AGO)
    run = apply(keeper, stopped, force=True)
    assert (run["counts"], run["skipped"], len(keeper.live())) == (stopped["counts"], 0, 24)


def test_an_undo_waits_for_that_of_a_later_run_on_the_same_memories(keeper):
    keeper.flush("s1", {"content": "old news", "decay": 1}, "lasting", timestamp=LONG_AGO)
    before = keeper.snapshot()
    older, newer = keeper.run(), keeper.run(retire_below=0.3)
    keeper.flush("s2", "unrelated")
    keeper.run()
    error = error_of(keeper, f"/v2/maintenance/{older['run_id']}/undo")
    assert (error["class"], newer["run_id"] in error["detail"]) == ("revision_conflict", True)
    assert [keeper.undo(run)["undo"]["left_alone"] for run in (newer, older)] == [0, 0]
    assert keeper.snapshot()[1:] == before
