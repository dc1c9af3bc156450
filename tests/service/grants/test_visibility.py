import hashlib
import json

import httpx

from tests.support.answers import previews, refusal


def listed(caller, **options):
    return sorted(each["session_uid"] for each in caller.sessions("tools/session_list", **options)["sessions"])


def test_a_session_is_visible_only_if_all_its_projects_are_allowed(api):
    ana = api()
    ana.ingest("one", ["heron in one"], project="a")
    ana.ingest("both", ["heron in both"], project="a")
    ana.ingest("both", ["heron again"], project="b", start=2)
    ana.ingest("none", ["heron in none"], project=None)
    ana.settle()
    assert listed(ana) == ["both", "none", "one"]
    assert listed(ana, projects=["b"]) == ["both"]
    assert listed(api("bo")) == listed(api("bo", ["a", "b"])) == ["both", "one"]
    narrow = api("bo", ["a"])
    assert (listed(narrow), previews(narrow.search("heron"))) == (["one"], ["heron in one"])
    assert len(previews(ana.search("heron"))) == 4
    assert refusal(narrow.search("heron", projects=["b"])) == "forbidden_scope"
    hidden, absent = (narrow.sessions("tools/session_get", session_uid=uid)["error"] for uid in ("both", "never"))
    assert hidden == absent


def test_gaining_a_project_hides_a_session_before_any_worker_runs(deployment, wait_until):
    deployment.start("worker", "--queues", "ingest")
    deployment.start("api")
    ana, narrow = deployment.api(), deployment.api("bo", ["a"])
    ana.ingest("s1", ["heron"], project="a")
    wait_until(lambda: narrow.search("heron")["results"])
    deployment.kill("worker")
    ana.ingest("s1", ["more"], project="b", start=2)
    assert previews(narrow.search("heron")) == []
    assert previews(ana.search("heron")) == ["heron"]


def test_scores_owe_nothing_to_projects_outside_the_grant(api):
    ana, narrow = api(), api("bo", ["a"])
    ana.ingest("s1", ["the heron flew", "a kestrel hovered"], project="a")
    ana.settle()
    before = narrow.search("heron kestrel")["results"]
    ana.ingest("s2", [f"heron sighting {n}" for n in range(30)], project="b")
    ana.settle()
    assert narrow.search("heron kestrel")["results"] == before


def test_only_the_owner_or_an_admin_writes_to_a_session(api):
    api(roles=["write"]).ingest("s1", ["mine"])
    bo = api("bo", roles=["read", "write"])
    assert refusal(bo.ingest("s1", ["theirs"], start=2)) == "forbidden_scope"
    assert refusal(bo.post("/v2/sessions/flush", session_id="s1", project_id="api")) == "forbidden_scope"
    assert refusal(bo.http.delete("/v2/sessions/s1")) == "forbidden_scope"
    assert refusal(api("bo", ["other"]).ingest("s1", ["theirs"], project="other", start=2)) == "forbidden_scope"
    assert api("bo").ingest("s1", ["an admin's"], start=2)["state"] == "committed"


def test_a_refused_corpus_project_or_role_writes_nothing(api):
    assert refusal(api().ingest("s1", ["x"], access_domain="elsewhere")) == "forbidden_scope"
    assert refusal(api(projects=["a"]).ingest("s1", ["x"], project="b")) == "forbidden_scope"
    assert refusal(api(roles=["read"]).ingest("s1", ["x"])) == "forbidden_scope"
    assert listed(api()) == []


def test_the_token_file_is_reread_and_a_broken_one_admits_nobody(deployment):
    deployment.start("api")

    def whoami():
        return httpx.get(f"{deployment.url}/v2/whoami", headers={"Authorization": "Bearer t"}, trust_env=False)

    assert whoami().status_code == 401
    entry = {"principal": "ana", "corpus": "acme", "projects": ["api"]}
    deployment.token_file.write_text(json.dumps({hashlib.sha256(b"t").hexdigest(): entry}), encoding="utf-8-sig")
    assert whoami().json().items() >= (entry | {"roles": ["read", "write"]}).items()
    deployment.token_file.write_text("{")
    assert whoami().status_code == 401
