import math
from datetime import UTC, datetime, timedelta

import pytest

from service.memories.entities import entities_of
from tests.support.answers import contents, flush, refusal, remember

WRITER = ["read", "write"]


def recalled(caller, query, **options):
    return [hit["content"] for hit in caller.post("/v2/memories/search", query=query, **options).json()["results"]]


def test_one_search_covers_the_three_scopes_that_the_caller_may_see(api):
    ana, bo = api(), api("bo", ["api"], WRITER)
    for scope in ("project:api", "project:web", "user", "org"):
        remember(ana, f"Deploys in {scope} need a tag.", scope)
    remember(bo, "Deploys scare me.", "user")
    ana.settle()
    assert sorted(recalled(ana, "deploys", project_id="api")) == [
        f"Deploys in {scope} need a tag." for scope in ("org", "project:api", "user")
    ]
    seen_by_bo = ["Deploys in org need a tag.", "Deploys in project:api need a tag.", "Deploys scare me."]
    assert sorted(recalled(bo, "deploys")) == contents(bo) == seen_by_bo
    assert recalled(bo, "I am afraid of releases")[0] == "Deploys scare me."
    assert refusal(bo.get("/v2/memories", scope="project:web")) == "forbidden_scope"


def test_changing_the_organisations_memories_needs_approve(api):
    uid, bo = remember(api(), "Tag releases.", "org"), api("bo", roles=WRITER)
    attempts = [
        bo.post("/v2/memories", scope="org", content="x"),
        bo.http.patch(f"/v2/memories/{uid}", json={"pinned": True}),
        bo.http.delete(f"/v2/memories/{uid}"),
    ]
    assert [refusal(attempt) for attempt in attempts] == ["forbidden_scope"] * 3
    assert refusal(bo.post("/v2/memories", scope="user", content="x", supersedes=uid)) == "invalid_request"


def test_a_correction_supersedes_and_a_status_can_be_set_back(api):
    ana = api()
    old = remember(ana, "The pool holds 20.")
    new = remember(ana, "The pool holds 200.", supersedes=old)
    assert ana.get(f"/v2/memories/{new}").json()["edges"] == [{"type": "SUPERSEDES", "target": old}]
    assert recalled(ana, "pool") == contents(ana) == ["The pool holds 200."]
    assert recalled(ana, "pool", status="superseded") == contents(ana, status="superseded") == ["The pool holds 20."]
    restored = ana.job("PATCH", f"/v2/memories/{old}", status="active", pinned=True)
    assert (restored["status"], restored["pinned"], recalled(ana, "pool")) == ("active", True, ["The pool holds 20."])


def test_a_memory_has_one_correction_even_after_a_merge(api):
    ana = api()
    remember(ana, "The port is 1.")
    restated = remember(ana, "the port is 1")
    ana.job("POST", "/v2/maintenance", scope="project:api")
    assert remember(ana, "The port is 2.", supersedes=restated) == remember(ana, "The port is 2.", supersedes=restated)
    body = {"scope": "project:api", "content": "The port is 3.", "supersedes": restated}
    job = ana.http.post("/v2/memories", json=body, headers={"Prefer": "wait=30"}).json()
    assert (job["error"]["class"], contents(ana)) == ("revision_conflict", ["The port is 2."])


def test_a_merged_uid_acts_on_the_statement_and_others_words_need_an_admin(api):
    ana, bo = api(roles=WRITER), api("bo", roles=WRITER)
    survivor, merged = remember(ana, "The queue is kafka"), remember(bo, "queue is kafka.")
    api(roles=["admin"]).job("POST", "/v2/maintenance", scope="project:api")
    assert bo.job("PATCH", f"/v2/memories/{merged}", pinned=True)["uid"] == survivor
    assert refusal(ana.http.delete(f"/v2/memories/{survivor}")) == "forbidden_scope"
    assert api(roles=["admin"]).job("DELETE", f"/v2/memories/{merged}")["memories"] == 2
    assert contents(ana, status="all") == []


def test_a_correction_keeps_the_pin_and_takes_the_old_fact_out_of_recall_and_the_brief(api):
    ana = api()
    old = remember(ana, "The vault is at host nine.", pinned=True, source="unseen")
    proposal = ana.job("POST", "/v2/promotions", from_scope="project:api", to_scope="org", items=[{"uid": old}])
    (copy,) = ana.job("POST", f"/v2/promotions/{proposal['promotion_id']}/approve")["copies"]
    copied = ana.get(f"/v2/memories/{copy}")
    assert (copied.json()["pinned"], "unseen" in copied.text) == (False, False)
    for number in range(5):
        remember(ana, f"Rotate key {number} in the store.", entities=["keys"], importance=1)
    remember(ana, "Rotate keys at host nine.", entities=["keys"], importance=10)
    ana.job("POST", "/v2/maintenance", scope="project:api", abstractor="extractive")
    (source,) = [
        each for each in ana.get("/v2/memories").json()["memories"] if each["content"] == "Rotate keys at host nine."
    ]
    assert sum("Rotate keys at host nine" in text for text in contents(ana)) > 1
    ana.job("PATCH", f"/v2/memories/{source['uid']}", status="stale")
    remember(ana, "vault is at host nine")
    new = remember(ana, "The vault is at host ten.", supersedes=old)
    assert ana.get(f"/v2/memories/{new}").json()["pinned"]
    assert "nine" not in " ".join(contents(ana, scope="project:api")) + ana.post("/v2/brief", project_id="api").text


def test_an_update_cannot_move_a_memory_and_a_deletion_needs_its_exact_name(api):
    ana = api()
    uid = remember(ana, "Keep me.")
    for patch in ({"scope": "org"}, {"pinned": True, "principal": "bo"}, {}):
        assert ana.http.patch(f"/v2/memories/{uid}", json=patch).status_code == 422
    for path in (
        "/v2/memories",
        "/v2/memories/",
        "/v2/memories?scope=",
        f"/v2/memories/{uid}?scop=user",
        "/v2/sessions/",
    ):
        assert refusal(ana.http.delete(path)) in ("invalid_request", "not_found")
    assert refusal(api("bo", roles=WRITER).http.delete(f"/v2/memories/{uid}")) == "forbidden_scope"
    assert contents(ana) == ["Keep me."]


def test_lists_page_across_scopes_and_confidence_decays(api):
    ana = api()
    week_ago = (datetime.now(UTC) - timedelta(days=7)).isoformat()
    flush(ana, "s1", *({"content": f"fact {n}", "decay": 0.1} for n in range(4)), timestamp=week_ago)
    remember(ana, "mine", "user")
    first = ana.get("/v2/memories", limit=3, scope="").json()
    rest = ana.get("/v2/memories", cursor=first["next_cursor"]).json()
    assert [each["content"] for each in first["memories"] + rest["memories"]] == [
        "mine",
        *(f"fact {n}" for n in (3, 2, 1, 0)),
    ]
    assert rest["memories"][0]["effective_confidence"] == pytest.approx(0.8 * math.exp(-0.1 * 2 * 7), rel=1e-3)
    assert api("bo").get("/v2/memories", cursor=first["next_cursor"]).status_code == 410


def test_entities_are_found_by_rule():
    text = "Use parseRetryAfter and/or --force in backoff.py. Then ask Redis, e.g. with max_tries over HTTP."
    assert entities_of(text, ["redis"]) == ["redis", "parseRetryAfter", "--force", "backoff.py", "max_tries", "HTTP"]
