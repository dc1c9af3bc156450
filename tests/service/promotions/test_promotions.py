import base64
import contextlib
import hmac
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks.webhooks import Webhook

from service.foundation.settings import Settings, SettingsError
from service.promotions import approvers
from service.runtime import Runtime
from tests.support.answers import contents, flush, refusal, remember
from tests.support.remote import RemoteServer

WRITER = ["read", "write"]
SECRET = "whsec_" + base64.b64encode(b"a secret for the tests").decode()


def propose(caller, uid, from_scope="project:api", to_scope="org"):
    return caller.job("POST", "/v2/promotions", from_scope=from_scope, to_scope=to_scope, items=[{"uid": uid}])


def path(promotion, action=""):
    return f"/v2/promotions/{promotion['promotion_id']}/{action}".rstrip("/")


def test_a_proposal_waits_for_a_person_is_applied_once_and_can_be_revoked(api):
    bo, ana, outsider = api("bo", roles=WRITER), api(), api("cy", ["web"])
    (uid,) = flush(bo, "s1", "Tag releases.")["stored"]
    promotion = propose(bo, uid)
    assert (promotion["state"], promotion["copies"], contents(ana, scope="org")) == ("proposed", [], [])
    assert refusal(bo.post(path(promotion, "approve"))) == "forbidden_scope"
    assert refusal(outsider.post(path(promotion, "approve"))) == "not_found"
    with ThreadPoolExecutor(4) as clients:
        applied, *others = clients.map(lambda _: ana.job("POST", path(promotion, "approve")), range(4))
    assert (applied["state"], applied["decided_by"], others) == ("applied", "ana", [applied] * 3)
    assert contents(outsider) == ["Tag releases."]
    inside, outside = (caller.get(f"/v2/memories/{applied['copies'][0]}").json() for caller in (ana, outsider))
    assert (inside["edges"], inside["sessions"]) == ([{"type": "SAME_AS", "target": uid}], ["s1"])
    assert (outside["edges"], outside["sessions"]) == ([], [])
    assert refusal(ana.post(path(promotion, "decline"))) == "revision_conflict"
    assert ana.job("POST", path(promotion, "revoke"))["state"] == "revoked"
    assert (contents(ana, scope="org", status="all"), contents(ana)) == ([], ["Tag releases."])


def test_only_visible_live_memories_go_and_only_to_a_wider_scope(api):
    ana = api()
    uid, private = remember(ana, "Tag releases."), remember(api("bo"), "Private.", "user")

    def refused(from_scope="project:api", to_scope="org", **item):
        return refusal(
            ana.post("/v2/promotions", from_scope=from_scope, to_scope=to_scope, items=[{"uid": uid} | item])
        )

    assert refused(to_scope="project:web") == refused("org", "user") == "invalid_request"
    assert refused("user", uid=private) == refused("project:web") == "not_found"
    assert refused(content="Never tag releases.") == "revision_conflict"
    promotion = propose(ana, uid)
    remember(ana, "Sign releases.", supersedes=uid)
    job = ana.http.post(path(promotion, "approve"), headers={"Prefer": "wait=30"}).json()
    assert (job["state"], job["error"]["class"], contents(ana, scope="org")) == ("failed", "revision_conflict", [])
    assert ana.job("POST", path(promotion, "decline"), reason="Out of date.")["reason"] == "Out of date."
    assert ana.get("/v2/status").json()["failed"] == 0


def test_proposing_from_user_shows_approvers_those_items_and_nobody_else(api):
    bo, ana = api("bo", roles=WRITER), api()
    uid = remember(bo, "Review in pairs.", "user")
    promotion = propose(bo, uid, "user")
    (listed,) = ana.get("/v2/promotions", state="proposed").json()["promotions"]
    assert listed["items"][0]["content"] == "Review in pairs."
    assert (
        refusal(ana.get(f"/v2/memories/{uid}")) == refusal(api("cy", roles=WRITER).get(path(promotion))) == "not_found"
    )


def test_the_evidence_rule_counts_ingested_sessions_and_wants_two_people_for_org(deployment):
    deployment.start("worker", "--queues", "flush,promotion", env={"BACKSTORY_APPROVER": "evidence:2"})
    deployment.start("api")
    ana, bo = deployment.api(), deployment.api("bo")
    (uid,) = flush(ana, "s1", "Tag releases.")["stored"]
    flush(ana, "s2", "Tag releases.")
    assert propose(ana, uid, to_scope="user")["state"] == "proposed"
    for session_uid in ("s1", "s2"):
        ana.ingest(session_uid, ["hello"])
    assert propose(ana, uid, to_scope="user")["decided_by"] == "evidence:2"
    assert "one principal" in propose(ana, uid)["reason"]
    for session_uid in ("s3", "s4"):
        bo.ingest(session_uid, ["hello"])
    flush(ana, "s3", "Tag releases.")  # an admin speaking for someone else is still one principal
    assert "one principal" in propose(ana, uid)["reason"]
    flush(bo, "s4", "Tag releases.")
    assert propose(ana, uid)["state"] == "applied"


def test_a_receiver_that_checks_the_signature_approves_only_for_the_right_secret(deployment):
    """The receiver follows Standard Webhooks by hand, so that it shares no code with the signer."""
    key = base64.b64decode(SECRET.removeprefix("whsec_"))

    def receive(request):
        message_id, sent_at = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        digest = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + request.raw, "sha256")
        is_signed = f"v1,{base64.b64encode(digest).decode()}" in request.headers["webhook-signature"].split()
        return {"approved": True} if is_signed and abs(time.time() - int(sent_at)) < 300 else (401, b"", {})

    with contextlib.closing(RemoteServer(receive)) as hook:
        deployment.start("api")
        ana = deployment.api()
        for secret, outcome in (("YW5vdGhlciBzZWNyZXQ=", "The approver answered HTTP 401."), (SECRET, None)):
            env = {"BACKSTORY_APPROVER": hook.url, "BACKSTORY_APPROVER_SECRET": secret}
            worker = deployment.start("worker", "--queues", "flush,promotion", env=env)
            assert propose(ana, remember(ana, "Tag réleases \N{ROCKET}."))["reason"] == outcome
            assert len(contents(ana, scope="org")) == (secret == SECRET)
            deployment.kill(worker)


def test_a_proposal_shows_its_evidence_as_far_as_the_grant_sees_it(api, stack):
    ana, bo = api(), api("bo")
    ana.ingest("open", ["Tagging releases"])
    ana.ingest("own", ["A private matter"], visibility="private")
    for session_uid in ("open", "own"):
        uid = remember(ana, "Tag releases.", session_id=session_uid, confidence=0.8, decay=0)
    promotion = propose(ana, uid)
    assert promotion["items"][0]["session_count"] == 2
    (item,) = bo.get("/v2/promotions").json()["promotions"][0]["items"]
    assert item["sessions"] == [{"session_uid": "open", "title": "Tagging releases", "owner": "ana"}]
    assert (item["session_count"], item["confidence"], item["readable"]) == (1, pytest.approx(0.8), True)
    shown = stack.run("promotions", "show", promotion["promotion_id"], token=bo.token)
    for part in ("80%", "1 session", "Tagging releases", f"memories show {uid}"):
        assert part in shown.stdout + shown.stderr

    personal = [{"uid": remember(ana, "Be brief.", "user")}]
    promotion = ana.job("POST", "/v2/promotions", from_scope="user", to_scope="org", items=personal)
    assert bo.get(path(promotion)).json()["items"][0]["readable"] is False


def test_the_history_keeps_each_reason_with_its_own_step(api):
    ana, bo = api(), api("bo")
    revoked, deleted, declined = (propose(ana, remember(ana, text)) for text in ("Tag it.", "Sign it.", "Ship it."))
    copies = [ana.job("POST", path(each, "approve"), reason="Sound.")["copies"] for each in (revoked, deleted)]
    bo.job("POST", path(revoked, "revoke"))
    bo.job("DELETE", f"/v2/memories/{copies[1][0]}")
    for promotion, reason in ((revoked, None), (deleted, "Its copy was deleted.")):
        now = ana.get(path(promotion)).json()
        assert [now[name] for name in ("state", "revoked_by", "approval_reason")] == ["revoked", "bo", "Sound."]
        assert now["reason"] == reason

    for _ in range(2):
        bo.job("POST", path(declined, "decline"), reason="Too vague.")
    detail = ana.post(path(declined, "decline"), reason="Wrong.").json()["error"]["detail"]
    assert detail == "The promotion has already been declined by bo, so your reason was not recorded."


def test_a_webhook_is_signed_shown_the_stored_text_and_obeyed(deployment):
    with contextlib.closing(RemoteServer(None)) as hook:
        env = {"BACKSTORY_APPROVER": hook.url, "BACKSTORY_APPROVER_SECRET": SECRET}
        deployment.start("worker", "--queues", "flush,promotion", env=env)
        deployment.start("api")
        ana = deployment.api()
        uid = remember(ana, "Tag réleases.")
        for answer, reason in [
            ({"approved": False, "reason": "Too vague."}, "Too vague."),
            ({"approved": "yes"}, "approved"),
            ((500, b"", {}), "HTTP 500"),
        ]:
            hook.respond = lambda request, answer=answer: answer
            promotion = propose(ana, uid)
            assert (promotion["state"], reason in promotion["reason"]) == ("proposed", True)
        assert contents(ana, scope="org") == []
        hook.respond = lambda request: {"approved": True, "decided_by": "policy"}
        assert (propose(ana, uid)["decided_by"], contents(ana, scope="org")) == ("policy", ["Tag réleases."])
    shown = Webhook(SECRET).verify(hook.requests[-1].raw, dict(hook.requests[-1].headers))
    assert (shown["to_scope"], shown["items"]) == ("org", [{"uid": uid, "content": "Tag réleases."}])


POLICY = """
import time
def approve(proposal): return {"approved": proposal["to_scope"] == "user"}
async def later(proposal): return {"approved": True, "decided_by": "later"}
def broken(proposal): raise KeyError("private words")
def slow(proposal): time.sleep(2); return {"approved": True}
"""


def test_a_function_approves_only_by_saying_so_in_time(tmp_path, monkeypatch):
    (tmp_path / "policy.py").write_text(POLICY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(approvers, "APPROVER_SECONDS", 0.5)

    def verdict(name):
        return approvers.configured_approver(Runtime(Settings(approver=f"policy:{name}")))({"to_scope": "user"})

    assert verdict("approve") == (True, "policy:approve", None)
    assert verdict("later") == (True, "later", None)
    assert verdict("broken") == (False, None, "The approver raised KeyError.")
    assert not verdict("slow").approved
    with pytest.raises(SettingsError, match="BACKSTORY_APPROVER"):
        verdict("absent")


def test_a_private_memory_of_a_project_can_be_put_to_that_projects_approvers(api):
    ana, bo, outsider = api(roles=["read", "write"]), api("bo"), api("cy", projects=["web"])
    uids = [
        ana.job("POST", "/v2/memories", scope="project:api", content=content, private=private)["uid"]
        for content, private in (("Retry twice.", True), ("Log in JSON.", False))
    ]
    proposal = {"from_scope": "project:api", "items": [{"uid": uid} for uid in uids]}
    assert "some are private" in ana.post("/v2/promotions", to_scope="org", **proposal).text
    proposal["items"].pop()
    ana.job("POST", "/v2/promotions", to_scope="user", **proposal)
    assert bo.get("/v2/promotions").json()["promotions"] == []
    proposed = ana.job("POST", "/v2/promotions", to_scope="org", **proposal)
    assert outsider.get("/v2/promotions").json()["promotions"] == []
    bo.job("POST", f"/v2/promotions/{proposed['promotion_id']}/approve")
    assert [each["content"] for each in bo.get("/v2/memories", scope="org").json()["memories"]] == ["Retry twice."]
