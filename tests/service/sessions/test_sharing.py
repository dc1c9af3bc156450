from tests.support.answers import previews, refusal

MEMBER = ["read", "write"]


def listed(caller):
    return sorted(each["session_uid"] for each in caller.sessions("tools/session_list")["sessions"])


def subagent_of(parent, text="a heron, says the subagent"):
    return [{"kind": "assistant_text", "text": text, "parent_session_uid": parent}]


def set_visibility(caller, path, visibility):
    return caller.job("PATCH", f"/v2/{path}", visibility=visibility)["sessions"]


def test_a_private_session_is_its_owners_alone_and_an_admin_can_only_erase_it(api):
    ana, admin = api(roles=MEMBER), api("bo")
    assert ana.ingest("s1", ["a heron"], visibility="private")["visibility"] == "private"
    ana.settle()
    assert previews(ana.search("heron", projects=["api"])) == ["a heron"]
    assert (listed(admin), previews(admin.search("heron"))) == ([], [])
    assert admin.get("/v2/overview").json()["projects"] == []
    assert refusal(admin.http.patch("/v2/sessions/s1", json={"visibility": "project"})) == "not_found"
    assert refusal(admin.ingest("s1", ["more"], start=2)) == "forbidden_scope"
    assert set_visibility(admin, "projects/api", "project") == 0
    assert admin.job("DELETE", "/v2/sessions/s1")["events"] == 1
    assert listed(ana) == []


def test_a_batch_narrows_and_never_widens(api):
    ana, bo = api(), api("bo")
    assert ana.ingest("s1", ["one"])["visibility"] == "project"
    assert ana.ingest("s1", ["two"], start=2, visibility="private", keep_visibility=True)["visibility"] == "project"
    assert ana.ingest("s1", ["three"], start=3, visibility="private")["visibility"] == "private"
    assert ana.ingest("s1", ["four"], start=4, visibility="project")["visibility"] == "private"
    assert ana.ingest("s1", ["five"], project="web", start=5)["visibility"] == "private"
    assert listed(bo) == []


def test_subagents_follow_their_parent_in_whatever_order_they_arrive(api):
    ana, bo = api(), api("bo")
    ana.ingest("early", subagent_of("s1"))
    ana.ingest("s1", ["a heron"], visibility="private")
    ana.ingest("late", subagent_of("s1"))
    ana.ingest("deep", subagent_of("late"), project="web")
    bo.ingest("stranger", subagent_of("s1", "not tied"))
    assert listed(bo) == ["stranger"]
    assert set_visibility(ana, "sessions/s1", "project") == 4
    ana.ingest("newest", subagent_of("s1"), visibility="private", keep_visibility=True)
    ana.settle()
    assert listed(bo) == ["deep", "early", "late", "newest", "s1", "stranger"]
    assert "a heron" in previews(bo.search("heron"))
    assert set_visibility(ana, "sessions/s1", "private") == 5
    assert previews(bo.search('"heron"')) == []
    assert listed(api("cy")) == ["stranger"]


def test_sharing_a_project_is_each_persons_own_choice(api, stack):
    ana, bo = api(), api("bo")
    ana.ingest("a", ["hers"], visibility="private")
    bo.ingest("b", ["his"], visibility="private")
    shared = stack.run("share", "--project", "api", token=ana.token)
    assert "1 session changed" in shared.stdout, shared.stderr
    assert (listed(ana), listed(bo)) == (["a"], ["a", "b"])
    assert [each.get("/v2/whoami").json()["sharing"] for each in (ana, bo)] == [{"api": "project"}, {}]
    assert stack.run("unshare", "a", token=ana.token).returncode == 0
    assert listed(bo) == ["b"]
