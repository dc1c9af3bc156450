import json

from tests.support.answers import previews, refusal

OPENING = [
    {"kind": "user_text", "text": "Which queue do we use?", "timestamp": "2026-03-01T10:00:00Z"},
    {"kind": "assistant_text", "text": "The heron outbox.", "timestamp": "2026-03-01T10:00:20Z"},
]


def subagent_of(parent, text):
    return [{"kind": "assistant_text", "text": text, "parent_session_uid": parent}]


def test_subagents_go_with_their_session_but_a_strangers_claim_ties_nothing(api):
    ana, bo = api(), api("bo")
    ana.ingest("s1", ["a heron"])
    ana.ingest("child", subagent_of("s1", "the child's heron"), project="web")
    ana.ingest("grandchild", subagent_of("child", "the grandchild's heron"))
    bo.ingest("stranger", subagent_of("s1", "the stranger's heron"))
    ana.settle()
    receipt = ana.job("DELETE", "/v2/sessions/s1")
    assert (receipt["subagents"], receipt["events"]) == (2, 3)
    assert previews(ana.search("heron")) == ["the stranger's heron"]
    assert refusal(ana.ingest("late", subagent_of("s1", "a late heron"))) == "evidence_unavailable"


def test_the_receipt_names_the_forks_that_its_reader_can_see(api, stack):
    ana, bo = api(), api("bo")
    for uid in ("original", "fork"):
        ana.ingest(uid, OPENING)
    bo.ingest("hidden-fork", OPENING, visibility="private")
    ana.ingest("same-words-later", [OPENING[0] | {"timestamp": "2026-03-02T10:00:00Z"}])
    ana.settle()
    erased = stack.run("erase", "original", token=ana.token)
    assert erased.stdout.endswith("backstory erase fork\n"), erased


def test_erasing_a_project_takes_its_memories_and_only_an_admin_takes_others(api, stack):
    ana, bo, admin = api(roles=["read", "write"]), api("bo"), api("cy")
    for caller in (ana, bo):
        caller.ingest(caller.principal, ["a heron"], visibility="private")
        caller.job("POST", "/v2/memories", scope="project:api", content=f"A fact of {caller.principal}.")

    def left():
        memories = bo.get("/v2/memories").json()["memories"]
        return [each["content"] for each in memories], bo.sessions("tools/session_list")["total"]

    erased = stack.run("erase", "--project", "api", "--yes", "--json", token=ana.token)
    assert list(json.loads(erased.stdout)["erased"]) == ["ana"]
    assert left() == (["A fact of bo."], 1)
    admin.job("DELETE", "/v2/projects/api")
    assert left() == ([], 0)
