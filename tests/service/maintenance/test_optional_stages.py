LONG_AGO = "2020-01-01T00:00:00Z"
WORDS = ["locks", "queues", "sessions", "counters", "leases", "flags", "tokens"]


def about(entity, count=5):
    return [{"content": f"we keep {word} in {entity}", "entities": [entity]} for word in WORDS[:count]]


def test_groups_at_the_threshold_are_abstracted_once(keeper):
    sources = keeper.flush("s1", *about("Redis"))
    keeper.flush("s2", *about("Kafka", 4))
    assert keeper.run(abstractor="extractive")["counts"]["abstraction"] == {"abstract": 1}
    (abstraction,) = keeper.abstractions()
    assert keeper.edges(abstraction["uid"], "ABSTRACTS") == sorted(sources)
    assert all(episode["content"] in abstraction["content"] for episode in about("Redis"))
    assert {keeper.memory(uid)["status"] for uid in sources} == {"active"}
    assert keeper.run(abstractor="extractive")["total"] == 0
    assert keeper.run(abstractor="extractive", force=True)["total"] == 0


def test_a_changed_group_replaces_its_abstractions_and_undo_brings_them_back(keeper):
    keeper.flush("s1", *about("Redis"))
    keeper.run(abstractor="extractive")
    keeper.flush("s2", *about("Redis", 7)[5:])
    before = keeper.snapshot()
    run = keeper.run(abstractor="extractive", abstraction_target=1)
    assert run["counts"]["abstraction"] == {"abstract": 1, "replace": 1}
    assert len(keeper.abstractions()) == 1
    keeper.undo(run)
    assert keeper.snapshot() == before
    assert keeper.run(abstractor="extractive", abstraction_target=1)["counts"] == run["counts"]


def test_an_abstraction_does_not_outlive_a_corrected_source(keeper):
    first, *_ = keeper.flush("s1", *about("Redis"))
    keeper.run(abstractor="extractive")
    keeper.api.job("POST", "/v2/memories", scope="project:api", content="locks moved to etcd", supersedes=first)
    assert not keeper.abstractions()


def test_a_withdrawn_abstraction_is_made_again_once_its_source_is_back(keeper):
    first, *_ = keeper.flush("s1", *about("Redis"))
    keeper.run(abstractor="extractive")
    keeper.patch(first, status="stale")
    keeper.run()
    keeper.patch(first, status="active")
    assert keeper.run(abstractor="extractive")["counts"]["abstraction"] == {"abstract": 1}


def test_a_group_that_falls_under_the_threshold_loses_its_abstractions(keeper):
    keeper.flush("s1", *about("Redis"))
    keeper.run(abstractor="extractive")
    assert keeper.run(abstractor="extractive", abstraction_threshold=6)["counts"]["abstraction"] == {"retire": 1}
    assert keeper.run(abstractor="extractive")["counts"]["abstraction"] == {"abstract": 1}


def test_a_previews_draft_goes_with_any_of_its_sources(keeper):
    sources = keeper.flush("s1", *about("Redis"))
    preview = keeper.run(abstractor="extractive", dry_run=True)
    assert [change["sources"] for change in preview["changes"] if change["action"] == "abstract"] == [sources]
    assert keeper.api.job("DELETE", f"/v2/memories/{sources[2]}")["run_records"] == 2
    assert WORDS[2] not in str(keeper.reread(preview)["changes"])


def test_retirement_is_off_until_asked_and_goes_by_the_given_decay_rate(keeper, stack):
    fading = {"content": "the VPN is flaky", "decay": 0.001}
    uid, *_ = keeper.flush("s1", fading, {**fading, "content": "pinned", "pinned": True}, "lasting", timestamp=LONG_AGO)
    assert keeper.run()["counts"]["retirement"] == {}
    assert keeper.run(retire_below=0.3, retire_decay_k=0)["total"] == 0
    assert stack.sql("SELECT effective_confidence FROM memories WHERE uid = %s", [uid]) == [(0.8,)]
    assert keeper.run(retire_below=0.3)["counts"]["retirement"] == {"retire": 1}
    assert keeper.live() == ["lasting", "pinned"]
    assert keeper.memory(uid)["status"] == "stale"


def test_a_hard_delete_is_final_but_never_reaches_a_wider_scope(keeper):
    gone, shared = keeper.flush("s1", *({"content": text, "decay": 1} for text in WORDS[:2]), timestamp=LONG_AGO)
    copy = keeper.promote(shared)
    run = keeper.run(retire_below=0.3, hard_delete=True)
    assert run["counts"]["retirement"] == {"delete": 1, "retire": 1}
    assert [(c["uid"], c["content"]) for c in run["changes"] if c["action"] == "delete"] == [(gone, None)]
    assert keeper.undo(run)["undo"] == {"restored": 2, "left_alone": 0, "deleted": 1}
    assert keeper.api.get(f"/v2/memories/{gone}").status_code == 404
    assert (keeper.memory(shared)["status"], keeper.memory(copy)["status"]) == ("new", "active")


def test_retiring_over_a_fifth_stops_unless_forced(keeper):
    episodes = [{"content": f"note n{number}", "decay": int(number < 6)} for number in range(25)]
    keeper.flush("s1", *episodes, timestamp=LONG_AGO)
    before = keeper.memories()
    stopped = keeper.run(retire_below=0.3)
    assert stopped["state"] == "stopped"
    assert "6 of 25" in stopped["detail"]
    assert keeper.memories() == before
    assert keeper.run(retire_below=0.3, force=True)["counts"] == stopped["counts"]
    assert len(keeper.live()) == 19


def test_the_collector_sweeps_the_decayed_and_the_duplicates_but_no_pin(keeper):
    keeper.flush("s1", "tag releases", {"content": "old news", "decay": 1}, timestamp=LONG_AGO)
    keeper.flush("s1", {"content": "old law", "decay": 1, "pinned": True}, timestamp=LONG_AGO)
    keeper.run()
    (pin,) = keeper.flush("s2", {"content": "Tag releases.", "pinned": True})
    before = keeper.snapshot()
    run = keeper.run(collector=["decayed", "duplicate"])
    assert run["counts"]["collector"] == {"keep": 1, "retire": 2}
    assert keeper.live() == ["Tag releases.", "old law"]
    assert keeper.memory(pin)["sessions"] == ["s1", "s2"]
    keeper.undo(run)
    assert keeper.snapshot() == before
