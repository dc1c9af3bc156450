from tests.support.answers import contents, flush, previews, refusal, remember, tables_holding


def promote(caller, uid, from_scope, to_scope):
    proposed = caller.job("POST", "/v2/promotions", from_scope=from_scope, to_scope=to_scope, items=[{"uid": uid}])
    return caller.job("POST", f"/v2/promotions/{proposed['promotion_id']}/approve")["copies"][0]


def test_erasure_takes_what_came_only_from_the_session(stack, api):
    ana, uid = api(), "/a//b c/"
    ana.ingest(uid, [{"kind": "user_text", "text": "canary-plover-17 lives here", "title": "canary-plover-17"}])
    only, shared = flush(
        ana,
        uid,
        "canary-plover-17",
        {"content": "Shared.", "source": "canary-plover-17", "entities": ["canary-plover-17"]},
        working_memory={"at": "canary-plover-17"},
    )["stored"]
    flush(ana, "other", "Shared.")
    promote(ana, promote(ana, only, "project:api", "user"), "user", "org")
    promote(ana, shared, "project:api", "org")
    ana.settle()
    assert {"events", "memories", "passages"} <= set(tables_holding(stack, "canary-plover-17"))
    receipt = ana.job("DELETE", f"/v2/sessions/{uid}")
    counted = ("events", "working_memories", "memories", "promoted_copies", "promotions", "passages", "vectors")
    assert [receipt[name] for name in counted] == [1, 1, 1, 2, 2, 4, 4]
    assert tables_holding(stack, "canary-plover-17") == []
    assert (contents(ana), previews(ana.search("canary"))) == (["Shared.", "Shared."], [])
    assert refusal(ana.ingest(uid, ["again"])) == "evidence_unavailable"
    assert refusal(ana.post("/v2/sessions/flush", session_id=uid, project_id="api")) == "not_found"
    assert refusal(ana.http.delete(f"/v2/sessions/{uid}")) == "not_found"


def test_deleting_a_memory_takes_its_copies_and_keeps_the_statistics_true(stack, api, corpus):
    ana = api()
    uid = remember(ana, "canary-tern-23")
    promote(ana, uid, "project:api", "org")
    ana.settle()
    receipt = ana.job("DELETE", f"/v2/memories/{uid}")
    assert (receipt["memories"], receipt["promoted_copies"], tables_holding(stack, "canary-tern-23")) == (1, 1, [])
    left = """SELECT passages, terms, live_memories,
        (SELECT count(*) FROM vector_totals WHERE shelf_id = shelves.id) FROM shelves WHERE corpus = %s"""
    assert set(stack.sql(left, [corpus])) == {(0, 0, 0, 0)}
