"""`export --sessions`, and importing what it wrote."""

import hashlib
import json
import re
import secrets

import pytest

from backstory.client import Client
from backstory.errors import Refused
from backstory.importing.exporting import FILE_NAME, write_export
from backstory.presenting.citations import whole_sources
from tests.support.work import Work

SECRET = "export DB_PASSWORD=fake-Zq81xLm44"


def said(text, **more):
    return {"kind": "user_text", "text": text, "timestamp": "2026-03-01T20:00:00Z", **more}


def client_of(caller):
    return Client(caller.url, caller.token)


@pytest.fixture
def elsewhere(api, corpus):
    """Makes callers in an empty corpus, which stands for another server."""
    return lambda *args, **grant: api(*args, corpus=f"{corpus}-new", **grant)


@pytest.fixture
def export(tmp_path):
    def run(caller):
        with client_of(caller) as client:
            write_export(client, tmp_path / "out")
        return tmp_path / "out" / FILE_NAME

    return run


def fill(ana):
    ana.ingest("shared", [said("Use cents", title="Money"), {"kind": "unheard of"}, said(SECRET)])
    ana.ingest("shared", [said("Use whole cents", title="Cents")], source_generation="g2")
    ana.ingest("helper", [said("Look for floats", parent_session_uid="shared")])
    ana.ingest("private", [said("The merger")], visibility="private")
    ana.ingest("alone", [said("No project")], project=None)
    ana.ingest("both", [said("In two projects")])
    with client_of(ana) as client:
        client.flush("both", "web", working_memory={"goal": "first"}, timestamp="2026-03-02")
        client.flush("both", "web", working_memory={"goal": "second"}, timestamp="2026-03-03")
        client.flush("only-flushed", "api", episodes=[{"content": "Deploys are on Fridays.", "source": "standup"}])
        client.flush("shared", "api", derive=True, episodes=[{"content": "deploys are on fridays"}])
        client.maintain("project:api")
        old = client.remember("Use npm.", "user", pinned=True, importance=9, decay=0.5, entities=["npm"])["uid"]
        client.correct(old, "Use pnpm.")
        client.update_memory(client.remember("We use SVN.", "org")["uid"], status="stale")


def contents(caller):
    """All that the caller can see, by the routes that export does not use."""
    caller.settle()
    with client_of(caller) as client:
        sessions = {}
        for session in client.sessions():
            details = client.session(session["session_uid"])
            history = [entry["state"] for entry in details["working_memory_history"]]
            records = [list(client.records(source)) for source in whole_sources(session)]
            kept = ("title", "project_ids", "visibility", "parent_session_uid", "sources", "first_timestamp")
            sessions[session["session_uid"]] = [*map(session.get, kept), details["working_memory"], history, records]
        memories = [client.memory(memory["uid"]) for memory in client.memories(status="all")]
    # A uid is unique among all corpora, so in another of the same server it can't be kept.
    texts = {memory["uid"]: memory["content"] for memory in memories}
    named = json.loads(re.sub(r"mem_\w{24}", lambda uid: texts[uid[0]], json.dumps(memories)))
    return sessions, [memory | {"effective_confidence": None} for memory in named]


def test_everything_comes_back_whole_and_nothing_doubles(machine, ana, elsewhere):
    fill(ana)
    before = contents(ana)
    assert {memory["status"] for memory in before[1]} == {"active", "new", "superseded", "stale"}
    exported = json.loads(machine.run("export", "--sessions", "--json").stdout)
    assert (exported["sessions"], exported["records"], exported["memories"]) == (6, 7, 5)
    assert (machine.home / "backstory-export" / FILE_NAME).stat().st_mode & 0o077 == 0

    assert json.loads(machine.run("import", "backstory-export", "--json").stdout)["outcomes"] == {"unchanged": 1}
    assert contents(ana) == before

    moved = elsewhere()
    machine.use(moved.url, moved.token)
    assert "Would send 5 memories" in machine.run("import", "backstory-export", "--dry-run").stdout
    assert contents(moved) == ({}, [])
    assert "Restored 5 memories" in machine.run("import", "backstory-export").stdout
    assert contents(moved) == before
    assert json.loads(machine.run("import", "backstory-export", "--json").stdout)["outcomes"] == {"unchanged": 1}
    assert contents(moved) == before

    sessions, memories = contents(elsewhere("bo", projects=["api"]))
    assert sessions.keys() == {"shared", "helper", "only-flushed"}
    assert "user" not in {memory["scope"] for memory in memories}

    with client_of(moved) as client:
        corrected = next(memory for memory in client.memories("user", status="superseded"))
        client.update_memory(corrected["uid"], status="active")
        assert [memory["content"] for memory in client.memories("user")] == ["Use npm."]


def test_what_changed_since_the_export_stays_changed(ana, export, import_file):
    fill(ana)
    path = export(ana)
    with client_of(ana) as client:
        client.erase_session("only-flushed")
        client.erase_session("shared")
        client.set_visibility("both", "private")
        client.set_visibility("private", "project")
        client.update_memory(next(client.memories("user"))["uid"], status="stale")
    since = contents(ana)
    assert import_file(path).outcome == "unchanged"
    assert contents(ana) == since


def test_a_later_export_brings_only_what_is_new_and_private_stays_private(ana, elsewhere, export, import_file):
    moved = elsewhere()
    ana.ingest("s1", [said("Public")])
    with client_of(ana) as client:
        old = client.remember("Use npm.", "user")["uid"]
        import_file(export(ana), moved)
        ana.ingest("s1", [said("The merger")], start=2, visibility="private")
        client.correct(old, "Use pnpm.")
    report = import_file(export(ana), moved)
    assert (report.sessions["s1"].added, report.memories) == (1, 1)
    assert contents(moved) == contents(ana)
    assert contents(elsewhere("bo")) == ({}, [])


def test_a_teammates_things_are_left_alone_here_and_become_the_importers_elsewhere(
    ana, api, elsewhere, export, import_file
):
    fill(ana)
    bo = api("bo", roles=["read", "write"])
    path = export(bo)
    assert "The merger" not in path.read_text()
    assert import_file(path, bo).outcome == "unchanged"

    moved = elsewhere("bo", projects=["api"], roles=["read", "write"])
    report = import_file(path, moved)
    assert report.outcome == "failed"
    assert [problem.partition(":")[0] for problem in report.problems] == ["session both", "memories of org"]
    sessions, memories = contents(moved)
    assert (sessions.keys(), {memory["author"] for memory in memories}) == (
        {"shared", "helper", "only-flushed"},
        {"bo"},
    )


def test_another_session_with_the_same_id_is_not_touched(ana, elsewhere, export, import_file):
    ana.ingest("1", [said("Mine"), said("More of mine")])
    moved = elsewhere()
    moved.ingest("1", [said("Something else")], project=None)
    before = contents(moved)
    report = import_file(export(ana), moved)
    assert (report.outcome, contents(moved)) == ("failed", before)
    assert "other records under this id" in report.problems[0]


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:4], "{oops", *lines[5:]], "line 5 is not valid JSON"),
        (lambda lines: [*lines[:4], *lines[5:]], "the line of the session private is missing"),
        (lambda lines: [*lines[:4], *lines[6:]], "out of order"),
        (lambda lines: [lines[0].replace("2", "3"), *lines[1:]], "later version"),
    ],
)
def test_a_damaged_export_fails_and_shows_nothing_private(ana, elsewhere, export, import_file, damage, error):
    ana.ingest("shared", [said("Public")])
    ana.ingest("private", [said("The plan"), said("The merger")], visibility="private")
    path = export(ana)
    assert "--project" in import_file(path, project="open").error
    path.write_text("\n".join(damage(path.read_text().splitlines())) + "\n")
    assert error in import_file(path, elsewhere()).error
    assert "The merger" not in str(contents(elsewhere("bo")))


def test_more_than_a_page_of_everything(ana, elsewhere, export, import_file):
    for number in range(51):
        ana.ingest(f"s{number}", [said("Hello")])
    for start in (1, 601):
        ana.ingest("long", [{"kind": "meta"}] * 600, start=start)
    with client_of(ana) as client:
        client.flush("long", "api", episodes=[{"content": f"Fact {number}."} for number in range(501)])
    report = import_file(export(ana), elsewhere())
    assert (len(report.sessions), report.sessions["long"].added, report.memories) == (52, 1200, 501)


def test_an_abstraction_does_not_bring_back_what_was_erased(ana):
    ana.ingest("s1", [said("The merger")])
    with client_of(ana) as client:
        client.flush("s1", "api", episodes=[{"content": "The merger is in May."}])
        (source,) = client.exported_memories()
        digest = hashlib.sha256(source["content"].encode()).hexdigest()
        link = {"type": "ABSTRACTS", "outgoing": True, "content_hash": digest, "created_at": source["created_at"]}
        summary = source | {"content": "In short, a merger.", "level": 1, "sessions": [], "links": [link]}
        summary["uid"] = f"mem_{secrets.token_hex(12)}"
        assert client.restore_memories([source, summary]) == {"added": 1}
        assert client.memory(summary["uid"])["edges"] == [{"type": "ABSTRACTS", "target": source["uid"]}]
        client.erase_session("s1")
        assert client.restore_memories([source, summary]) == {"added": 0}
        assert list(client.memories(status="all")) == []


def test_an_end_users_erased_session_keeps_out_no_memory_of_another_with_its_id(ana, elsewhere, export, import_file):
    with client_of(ana) as client:
        client.flush("s1", "api", episodes=[{"content": "Deploys are on Fridays."}])
    with client_of(new := elsewhere()) as client:
        client.for_user("alice").flush("s1", "api")
        client.for_user("alice").erase_session("s1")
    assert import_file(export(ana), new).memories == 1


def texts(client, scope=None, **filters):
    return sorted(memory["content"] for memory in client.memories(scope, **filters))


def promote(client, uid, to_scope="org", from_scope="project:api"):
    return client.propose_promotion([{"uid": uid}], to_scope, from_scope=from_scope)["promotion_id"]


@pytest.mark.parametrize("visibility", ["project", "private"])
def test_lessons_that_were_deleted_or_dismissed_stay_so_however_often_one_moves(
    ana, api, corpus, export, import_file, visibility
):
    for day in range(3):
        work = Work("From now on, write the changelog first.", day).ran("make test").ran("make lint").ran("make build")
        work.send(ana, f"s{day}", visibility=visibility)
    ana.settle()
    with client_of(ana) as client:
        build, rule, lint, test = sorted(client.memories(), key=lambda memory: memory["content"])
        client.delete_memory(rule["uid"])
        client.update_memory(lint["uid"], status="stale")
        client.correct(test["uid"], "Test with `make check`.")
    assert import_file(export(ana)).outcome == "unchanged"
    for move in range(2):
        path, ana = export(ana), api(corpus=f"{corpus}-{move}")
        assert import_file(path, ana).outcome == "imported"
        ana.settle()
        with client_of(ana) as client:
            assert texts(client) == [build["content"], "Test with `make check`."]
            assert rule["content"] not in texts(client, status="all")


def test_an_import_takes_nothing_from_the_team_that_it_joins(ana, elsewhere, export, import_file):
    bo = elsewhere("bo")
    for caller in (ana, bo):
        for day in range(2):
            Work(f"Task of {caller.principal}.", day).ran("make test").send(caller, f"{caller.principal}-{day}")
        caller.settle()
    ana.ingest("older", [said("Hello")], project="old")
    bo.ingest("secluded", [said("Hello")], project="old", visibility="private")
    with client_of(ana) as client:
        client.delete_memory(next(client.memories())["uid"])
        client.merge_project("old", "api")
    import_file(export(ana), elsewhere())
    bo.settle()
    with client_of(bo) as client:
        assert texts(client) == ["Test: `make test`"]
        assert client.whoami()["merged_projects"] == {}


def test_sharing_merges_and_erasures_hold_on_the_new_server(ana, elsewhere, export, import_file):
    for uid, project in (("s1", "api"), ("s2", "web"), ("s3", "old"), ("gone", "api")):
        ana.ingest(uid, [said("Hello")], project=project)
    with client_of(ana) as client:
        client.set_project_visibility("api", "project")
        client.set_project_visibility("web", "private")
        client.set_visibility("s2", "project")
        client.merge_project("old", "api")
        client.erase_session("gone")
    path, moved = export(ana), elsewhere()
    assert import_file(path, moved).decisions == 4
    assert import_file(path, moved).outcome == "unchanged"
    with client_of(moved) as client:
        assert [session["visibility"] for session in client.sessions()] == ["project"] * 3
        assert client.whoami()["sharing"] == {"api": "project", "web": "private"}
        assert client.whoami()["merged_projects"] == {"old": "api"}
        assert client.session_standings(["gone"]) == {"gone": "erased"}
        client.set_project_visibility("api", "private")
        import_file(path, moved)
        assert client.whoami()["sharing"]["api"] == "private"

    bo = elsewhere("bo")
    assert "backstory share --project api" in import_file(path, bo).problems[-1]
    assert bo.get("/v2/whoami").json()["sharing"] == {"web": "private"}


def test_a_promoted_copy_goes_on_following_its_source(ana, elsewhere, export, import_file):
    def record(client):
        kept = ("state", "proposer", "decided_by", "decided_at", "reason", "from_scope", "to_scope")
        return [[*map(each.get, kept), bool(each["follows"]), len(each["copies"])] for each in client.promotions()]

    Work("From now on, write the changelog first.").send(ana, "s1")
    ana.settle()
    moved = elsewhere()
    with client_of(ana) as old, client_of(moved) as new:
        (lesson,) = old.memories()
        facts = ("Timeout is 30 s.", "We use uv.", "Port is 80.", "Tabs are fine.")
        timeout, tool, port, tabs = (old.remember(fact, "project:api")["uid"] for fact in facts)
        waiting = promote(old, tool)
        import_file(export(ana), moved)
        for promotion in (waiting, *(promote(old, uid) for uid in (lesson["uid"], timeout, port))):
            old.approve_promotion(promotion, "Agreed.")
        old.decline_promotion(promote(old, tabs), "They are not.")
        old.correct(port, "Port is 443.")
        ana.settle()
        path = export(ana)
        assert import_file(path).outcome == "unchanged"
        import_file(path, moved)
        moved.settle()
        assert sorted(record(new), key=str) == sorted(record(old), key=str)
        assert texts(new) == texts(old)
        assert import_file(path, moved).outcome == "unchanged"

        old.correct(next(each["uid"] for each in old.memories("org") if "uv" in each["content"]), "We all use uv.")
        import_file(export(ana), moved)
        assert texts(new, "org") == texts(old, "org")

        uids = {memory["content"]: memory["uid"] for memory in new.memories("project:api")}
        new.correct(uids["Timeout is 30 s."], "Timeout is 60 s.")
        new.delete_memory(uids["We use uv."])
        new.erase_session("s1")
        assert texts(new, "org") == []
        for proposal in list(new.promotions(state="proposed")):
            new.approve_promotion(proposal["promotion_id"])
        import_file(path, moved)
        assert texts(new, "org") == ["Port is 443.", "Timeout is 60 s."]


def test_a_made_up_promotion_gives_no_hold_on_the_organisations_memory(ana, api):
    with client_of(ana) as admin, client_of(api("bo", roles=["read", "write"])) as bo:
        admin.remember("We use uv.", "org")
        promote(bo, bo.remember("We use uv.", "project:api")["uid"])
        (promotion,) = bo.exported_decisions()["promotions"]
        promotion["items"][0]["copy_created_at"] = next(admin.exported_memories())["created_at"]
        with pytest.raises(Refused, match="approve"):
            bo.restore_decisions({"promotions": [promotion | {"state": "applied"}]})
        bo.restore_decisions({"promotions": [promotion | {"state": "declined", "decided_by": "ana"}]})
        assert next(admin.promotions())["decided_by"] == "an import by bo"


def test_an_applications_admin_moves_its_end_users_and_nobody_else_does(api, elsewhere, export, import_file):
    chat, moved = api("chat"), elsewhere("bot")
    with client_of(chat) as old, client_of(moved) as new:
        for name in ("alice", "bob", "cy"):
            user = old.for_user(name)
            user.add(f"I'm vegetarian. The heron is {name}'s.", "chat", metadata={"by": name})
            user.remember(f"Is called {name}.", "project:shop")
        chat.settle()
        old.for_user("bob").delete_memory(next(old.for_user("bob").memories("user"))["uid"])
        old.erase_user("cy")
        for caller in (api("ana"), api("chat", roles=["read", "delegate"])):
            assert "heron" not in export(caller).read_text()
        path = export(chat)
        assert import_file(path, chat).outcome == "unchanged"
        assert import_file(path, elsewhere("bo", roles=["read", "write"])).outcome == "failed"
        assert import_file(path, moved).outcome == "imported"
        moved.settle()
        assert contents(moved) == ({}, [])
        for name in ("alice", "bob", "cy"):
            before, after = old.for_user(name), new.for_user(name)
            assert (texts(after), after.context("heron")) == (texts(before), before.context("heron"))
        assert (len(texts(new.for_user("alice"))), texts(new.for_user("bob"))) == (2, ["Is called bob."])
        new.for_user("alice").add("Another heron.", "chat")
        assert new.for_user("alice").session("chat")["session"]["sources"][0]["durable_through"] == 2
        with pytest.raises(Refused, match="can't do this"):
            new.for_exported_user(new.exported_users()[0]).search("heron")
