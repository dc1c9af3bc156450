"""The life of a memory, as docs/memories.md tabulates it, one row at a time."""

import pytest

from tests.support.answers import contents, flush, refusal, remember, tables_holding

WRITER = ["read", "write"]
OLD, NEW = "The timeout is 30 seconds.", "The timeout is 60 seconds."


def propose(caller, *uids, from_scope="project:api", to_scope="org"):
    items = [{"uid": uid} for uid in uids]
    return caller.job("POST", "/v2/promotions", from_scope=from_scope, to_scope=to_scope, items=items)


def decide(caller, promotion, decision="approve"):
    return caller.job("POST", f"/v2/promotions/{promotion['promotion_id']}/{decision}")


def promote(caller, uid, **scopes):
    return decide(caller, propose(caller, uid, **scopes))


def reread(caller, promotion):
    return caller.get(f"/v2/promotions/{promotion['promotion_id']}").json()


def waiting(caller):
    return caller.get("/v2/promotions", state="proposed").json()["promotions"]


def memory(caller, uid):
    return caller.get(f"/v2/memories/{uid}").json()


def patch(caller, uid, **changes):
    return caller.job("PATCH", f"/v2/memories/{uid}", **changes)


def failure(caller, method, path, **body):
    return caller.http.request(method, path, json=body or None, headers={"Prefer": "wait=30"}).json()["error"]["class"]


def maintain(caller, **options):
    return caller.job("POST", "/v2/maintenance", **{"scope": "project:api", **options})


def told(caller):
    """All that someone in another project is told."""
    recalled = caller.post("/v2/memories/search", query="timeout", project_id="web").json()["results"]
    return str([hit["content"] for hit in recalled]) + caller.post("/v2/brief", project_id="web").json()["text"]


def test_a_correction_withdraws_the_copy_and_is_proposed_in_its_place(api):
    ana, bo, outsider = api(), api("bo", roles=WRITER), api("cy", ["web"])
    source = remember(ana, OLD)
    first = promote(ana, source)
    patch(ana, first["copies"][0], pinned=True)
    assert "30 seconds" in told(outsider)

    correction = remember(bo, NEW, supersedes=source)

    assert "seconds" not in told(outsider)
    (proposal,) = waiting(ana)
    assert (proposal["proposer"], proposal["follows"]) == ("bo", first["promotion_id"])
    assert [(item["uid"], item["corrects"]) for item in proposal["items"]] == [(correction, OLD)]
    (copy,) = decide(ana, proposal)["copies"]
    assert (contents(outsider), memory(ana, copy)["pinned"]) == ([NEW], True)
    replaced = memory(ana, first["copies"][0])
    assert (replaced["status"], replaced["corrected_into"]) == ("superseded", copy)
    decide(ana, first, "revoke")
    assert (contents(outsider, status="all"), reread(ana, proposal)["state"]) == ([], "revoked")


def test_only_the_latest_correction_waits_and_a_declined_one_is_not_proposed_again(api):
    ana = api()
    source = remember(ana, OLD)
    promote(ana, source)
    latest = remember(ana, NEW, supersedes=remember(ana, "The timeout is 45 seconds.", supersedes=source))
    (proposal,) = waiting(ana)
    assert proposal["items"][0]["uid"] == latest
    decide(ana, proposal, "decline")
    for status in ("stale", "active"):
        patch(ana, latest, status=status)
    assert (waiting(ana), contents(ana, scope="org")) == ([], [])


def test_a_correction_travels_through_a_personal_scope_without_showing_it_to_the_corrector(api):
    ana, bo = api(), api("bo", roles=WRITER)
    source = remember(ana, OLD)
    promote(ana, promote(ana, source, to_scope="user")["copies"][0], from_scope="user")
    remember(bo, NEW, supersedes=source)
    assert (contents(ana), waiting(bo)) == ([NEW], [])
    for to_scope in ("user", "org"):
        (proposal,) = waiting(ana)
        assert decide(ana, proposal)["to_scope"] == to_scope
    assert contents(ana) == [NEW] * 3


def test_a_copy_is_retired_and_restored_with_its_source_by_hand_or_by_a_run(api):
    ana = api()
    source = remember(ana, OLD, confidence=0.5)
    (copy,) = promote(ana, source)["copies"]
    maintain(ana)
    assert contents(ana) == [OLD, OLD]
    patch(ana, source, status="stale")
    assert (contents(ana), failure(ana, "PATCH", f"/v2/memories/{copy}", status="active")) == ([], "revision_conflict")
    patch(ana, source, status="active")
    assert contents(ana) == [OLD, OLD]
    run = maintain(ana, retire_below=0.9)
    assert contents(ana) == []
    ana.job("POST", f"/v2/maintenance/{run['run_id']}/undo")
    assert contents(ana) == [OLD, OLD]


def test_a_copy_stays_while_another_source_or_a_person_in_its_scope_says_it(api):
    ana = api()
    first, second = remember(ana, OLD), remember(ana, OLD, "project:web")
    promote(ana, first)
    promote(ana, second, from_scope="project:web")
    remember(ana, NEW, supersedes=first)
    assert contents(ana, scope="org") == [OLD]
    remember(api("cy"), OLD, "org")
    ana.job("DELETE", f"/v2/memories/{second}")
    decide(ana, *waiting(ana))
    assert contents(ana, scope="org") == [OLD, NEW]
    assert "conflicts" in told(ana)


@pytest.mark.parametrize("ending", ["revoke", "delete", "erase"])
def test_revoking_and_deleting_reach_a_copys_own_corrections_and_leave_a_record(stack, api, corpus, ending):
    ana, cy = api(), api("cy")
    (source,) = flush(ana, "s1", f"{corpus} is at port 1")["stored"]
    promotion = promote(ana, source)
    corrected = remember(cy, f"{corpus} is at port 2", "org", supersedes=promotion["copies"][0])
    remember(cy, f"{corpus} is at port 3", "org", supersedes=corrected)
    if ending == "revoke":
        decide(ana, promotion, "revoke")
    else:
        ana.job("DELETE", f"/v2/memories/{source}" if ending == "delete" else "/v2/sessions/s1")
        assert tables_holding(stack, f"{corpus} is at port") == []
    assert contents(ana, scope="org", status="all") == []
    record = reread(ana, promotion)
    assert (record["state"], record["decided_by"], bool(record["revoked_at"])) == ("revoked", "ana", True)


@pytest.mark.parametrize("options", [{}, {"collector": ["duplicate"]}])
def test_a_restatement_shares_the_fate_of_the_memory_that_it_was_merged_into(api, options):
    ana = api()
    survivor, restatement = remember(ana, OLD), remember(ana, "timeout is 30 seconds")
    for uid in (survivor, restatement) if options else ():
        patch(ana, uid, status="active")
    proposal = propose(ana, restatement)
    run = maintain(ana, **options)
    assert memory(ana, restatement)["merged_into"] == survivor
    remember(ana, NEW, supersedes=survivor)
    assert failure(ana, "POST", f"/v2/promotions/{proposal['promotion_id']}/approve") == "revision_conflict"
    assert reread(ana, proposal)["items"][0]["outdated"]
    ana.job("POST", f"/v2/maintenance/{run['run_id']}/undo")
    assert contents(ana) == [NEW]


def test_one_statement_has_one_proposal_whoever_proposes_it(api):
    ana, bo = api(), api("bo", roles=WRITER)
    uid, twin, other = remember(ana, OLD), remember(bo, "timeout is 30 seconds"), remember(ana, "Tag releases.")
    first = propose(ana, uid)
    assert propose(ana, uid)["promotion_id"] == propose(bo, twin)["promotion_id"] == first["promotion_id"]
    assert [item["uid"] for item in propose(ana, uid, other)["items"]] == [other]
    decide(ana, first)
    assert propose(bo, uid)["state"] == "applied"
    decide(ana, first, "revoke")
    assert (contents(ana, scope="org"), propose(bo, uid)["state"]) == ([], "proposed")


def test_restoring_a_corrected_memory_undoes_the_correction_in_every_scope(api):
    ana = api()
    old = remember(ana, OLD)
    promote(ana, old)
    new = remember(ana, NEW, supersedes=old)
    patch(ana, old, status="active")
    assert (contents(ana), waiting(ana)) == ([OLD, OLD], [])
    patch(ana, new, status="active")
    decide(ana, *waiting(ana))
    assert contents(ana) == [NEW, NEW]
    patch(ana, old, status="active")
    assert contents(ana) == [OLD]
    decide(ana, *waiting(ana))
    assert contents(ana) == [OLD, OLD]


def test_undoing_a_correction_leaves_a_wording_that_someone_else_has_stated(api):
    ana, bo = api(), api("bo")
    old = remember(ana, OLD)
    remember(bo, NEW)
    remember(ana, NEW, supersedes=old)
    patch(ana, old, status="active")
    assert contents(ana) == [OLD, NEW]


@pytest.mark.parametrize("erased", [False, True])
def test_deleting_a_correction_brings_back_what_someone_else_stated(api, erased):
    ana, bo = api(roles=WRITER), api("bo", roles=WRITER)
    original = remember(ana, OLD, pinned=True)
    promote(api("cy"), original)
    first = remember(bo, NEW, supersedes=original, session_id="s1")
    second = remember(bo, "The timeout is 90 seconds.", supersedes=first, session_id="s1")
    assert memory(bo, second)["deletion_restores"] == [first]
    for path in ["sessions/s1"] if erased else [f"memories/{first}", f"memories/{second}"]:
        assert OLD not in contents(ana)
        bo.job("DELETE", f"/v2/{path}")
    assert (contents(ana), memory(ana, original)["pinned"]) == ([OLD, OLD], True)


def test_deleting_ones_own_correction_does_not_bring_ones_own_mistake_back(api):
    ana = api()
    ana.job("DELETE", f"/v2/memories/{remember(ana, NEW, supersedes=remember(ana, OLD))}")
    assert contents(ana) == []


@pytest.mark.parametrize("again", [{}, {"session_id": "s2"}])
def test_a_writer_cannot_delete_what_another_has_stated_too(api, again):
    ana, bo = api(roles=WRITER), api("bo", roles=WRITER)
    uid = remember(ana, OLD)
    assert remember(bo, OLD, **again) == uid
    assert (refusal(ana.http.delete(f"/v2/memories/{uid}")), contents(bo)) == ("forbidden_scope", [OLD])


def test_erasing_a_project_takes_only_a_writers_own_statements(api):
    ana, bo = api(roles=WRITER), api("bo", roles=WRITER)
    shared = remember(ana, OLD, source="her notes")
    remember(ana, "Only hers.")
    remember(bo, OLD)
    remember(ana, "Her correction.", supersedes=remember(bo, "His own."))
    ana.job("DELETE", "/v2/projects/api")
    assert contents(bo, status="all") == ["His own.", OLD]
    assert (memory(bo, shared)["author"], memory(bo, shared)["source"]) == ("bo", None)
    bo.job("DELETE", f"/v2/memories/{shared}")


def test_a_correction_keeps_the_details_until_their_session_is_erased(stack, api, corpus):
    ana = api()
    details = {"source": f"{corpus} review", "importance": 9, "confidence": 0.5, "decay": 0.01, "pinned": False}
    (old,) = flush(ana, "s1", {"content": "The cache uses Redis.", "entities": ["caching"], **details})["stored"]
    new = remember(ana, "The cache uses Valkey.", supersedes=old)
    maintain(ana)
    kept = memory(ana, new)
    assert {name: kept[name] for name in details} == details
    assert (kept["entities"], kept["sessions"], kept["status"]) == (["caching", "Valkey"], ["s1"], "active")
    ana.job("DELETE", f"/v2/memories/{old}")
    ana.job("DELETE", "/v2/sessions/s1")
    assert (contents(ana), tables_holding(stack, details["source"])) == (["The cache uses Valkey."], [])


def test_a_correction_that_changes_nothing_changes_nothing(api):
    ana = api()
    (uid,) = flush(ana, "s1", {"content": OLD, "confidence": 0.6, "decay": 0.1})["stored"]
    before = memory(ana, uid) | {"effective_confidence": None}
    assert remember(api("bo"), f"{OLD}\n", supersedes=uid, importance=5) == uid
    assert memory(ana, uid) | {"effective_confidence": None} == before


def test_a_correction_takes_pinned_twins_and_pinned_abstractions_along(api):
    ana = api()
    flush(ana, "s1", *({"content": f"note n{n}", "entities": ["x"]} for n in range(4)))
    uid = remember(ana, OLD, pinned=True)
    remember(ana, "timeout is 30 seconds", pinned=True, entities=["x"])
    run = maintain(ana, abstractor="extractive")
    patch(ana, run["changes"][-1]["uid"], pinned=True)
    assert str(contents(ana)).count("30 seconds") == 3
    remember(ana, NEW, supersedes=uid)
    assert "30 seconds" not in str(contents(ana))


def test_a_token_that_cannot_read_gets_no_text_from_any_job(api):
    ana, blind = api(), api("bo", roles=["write", "approve", "admin"])
    uid = remember(ana, OLD, source="30 seconds, says the wiki")
    remember(ana, "timeout is 30 seconds")
    proposal = propose(blind, uid)
    ana.job("POST", f"/v2/promotions/{proposal['promotion_id']}/approve", reason="30 seconds is right")
    preview = maintain(blind, dry_run=True)
    run = blind.job("POST", f"/v2/maintenance/{preview['run_id']}/apply")
    results = [
        *(proposal, preview, run, blind.get(f"/v2/maintenance/{run['run_id']}").json()),
        blind.job("POST", f"/v2/maintenance/{run['run_id']}/undo"),
        patch(blind, uid, pinned=True),
        decide(blind, proposal, "revoke"),
    ]
    results += [blind.get(f"/v2/jobs/{job['job_id']}").json() for job in blind.get("/v2/jobs").json()["jobs"]]
    assert run["total"] == 2
    assert "30 seconds" not in str(results)
