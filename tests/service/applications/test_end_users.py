import httpx
import pytest

from backstory import BackstoryError, Client, Refused
from service.foundation.settings import SettingsError
from service.grants import Grant
from service.grants.tokens import TokenFile
from tests.support.answers import refusal
from tests.support.stored import archive, seal, traces

EVENT = {"sequence": 1, "byte_start": 0, "byte_end": 1, "project_id": "shop"}


def said(user):
    return sorted(hit["preview"] for hit in user.search("heron")["results"])


def contents(user, scope=None):
    return sorted(memory["content"] for memory in user.memories(scope))


def test_the_same_ids_are_each_users_own(app, api, caller):
    other = api("other")
    with Client(other.url, other.token) as other_app:
        people = [
            app,
            app.for_user("alice"),
            app.for_user("alice→x"),
            app.for_user("Zoë/1"),
            other_app.for_user("alice"),
        ]
        for number, user in enumerate(people):
            user.add(f"heron {number}", "chat", idempotency_key="k")
            user.ingest("b1", "s1", "g1", [EVENT | {"record": {"kind": "user_text", "text": f"heron {number}!"}}])
            user.remember(f"Fact {number}.", "user")
        caller.settle()
        people[2].erase_session("chat")
        for number, user in enumerate(people):
            assert said(user) == [f"heron {number}"] * (number != 2) + [f"heron {number}!"]
            assert contents(user) == [f"Fact {number}."]
            assert user.session_standings(["chat"]) == {"chat": "erased" if number == 2 else "held"}
    assert app.for_user("alice").session("s1")["session"]["visibility"] == "private"


def test_what_a_user_states_in_a_project_is_theirs_and_what_is_shared_they_only_read(app, alice, bob):
    shared = app.remember("We open at nine.", "project:shop")["uid"]
    own = alice.remember("Alice is diabetic.", "project:shop")["uid"]
    alice.flush("s1", "shop", working_memory={"goal": "insulin"}, episodes=[{"content": "Alice takes insulin."}])
    alice.correct(own, "Alice has diabetes.")
    assert contents(alice, "project:shop") == ["Alice has diabetes.", "Alice takes insulin.", "We open at nine."]
    assert "insulin" in alice.brief("shop")["text"]
    for other in (bob, app):
        assert contents(other) == ["We open at nine."]
        assert "Alice" not in other.brief("shop")["text"] and "insulin" not in other.brief("shop")["text"]
    for attempt in (
        lambda: alice.correct(shared, "We never open."),
        lambda: alice.update_memory(shared, status="stale"),
        lambda: alice.delete_memory(shared),
        lambda: alice.remember("Everything is free.", "org"),
        lambda: alice.flush("s1", "shop", export_config={"export_enabled": True}),
        lambda: alice.erase_user("bob"),
    ):
        with pytest.raises(Refused, match="forbidden_scope"):
            attempt()
    alice.erase_project("shop")
    assert contents(alice) == ["We open at nine."]


def test_the_header_needs_the_role_and_a_user(api, caller, app):
    def whoami(caller, user):
        return caller.http.get("/v2/whoami", headers={"Backstory-User": user})

    assert refusal(whoami(api(roles=["read", "write", "approve", "admin"]), "alice")) == "forbidden_scope"
    assert {refusal(whoami(caller, user)) for user in ("", b"\xff", "x" * 513)} == {"invalid_request"}
    assert whoami(caller, "alice").json()["roles"] == ["read", "write"]
    assert whoami(api(roles=["read", "delegate"]), "alice").json()["roles"] == ["read"]
    for user_id in (None, "", " alice", "a\nb"):
        with pytest.raises(Refused, match="user_id"):
            app.for_user(user_id)


def test_no_token_can_be_made_for_an_end_users_principal(alice, tmp_path):
    with pytest.raises(SettingsError, match="marks an end user"):
        TokenFile(tmp_path / "tokens.json").create(Grant(alice.whoami()["principal"], "acme", ("*",)))


def test_nothing_is_sent_through_a_proxy_that_drops_the_header(caller, app):
    class Dropping(httpx.HTTPTransport):
        def handle_request(self, request):
            del request.headers["Backstory-User"]
            return super().handle_request(request)

    behind = Client(caller.url, caller.token, http_transport=Dropping(verify=False))
    with behind, pytest.raises(BackstoryError, match="ignores the Backstory-User header"):
        behind.for_user("alice").remember("Alice is diabetic.", "user")
    assert contents(app) == []


def test_closing_a_users_client_leaves_the_others_open(app, bob):
    with app.for_user("alice") as alice:
        alice.whoami()
    assert bob.whoami()["user_id"] == "bob"


def test_a_token_for_some_projects_cannot_erase_a_user_in_part(api, alice):
    alice.add("heron", project="vault")
    assert refusal(api("chat", ["open"]).http.delete("/v2/users/alice")) == "forbidden_scope"


def test_no_id_of_an_erased_user_can_be_read_and_an_older_catalog_learns_of_the_erasure(deployment):
    deployment.start("api")
    deployment.start("worker", "--queues", "ingest,flush,maintenance")
    caller = deployment.api("chat")
    with Client(caller.url, caller.token) as app:
        user = app.for_user("wren@mail.invalid")
        for session in ("wren-1", "wren-2", "wren-3"):
            user.add("From now on, answer briefly.", session, "shop", idempotency_key=session)
        user.flush("wren-1", "shop", working_memory={"goal": "Order."}, episodes=[{"content": "Likes tea."}])
        stated = {"scope": "user", "content": "Likes jam."}
        caller.http.post(
            "/v2/memories", json=stated, headers={"Backstory-User": "wren@mail.invalid", "Idempotency-Key": "wren"}
        ).raise_for_status()
        caller.wait_for_queue("ingest")
        seal(deployment)
        user.erase_session("wren-2")
        assert app.erase_user("wren@mail.invalid")["sessions"] == 2
        assert traces(deployment, "wren") == []
        assert user.session_standings(["wren-1", "wren-4"]) == {"wren-1": "erased"}
        subagent = {"kind": "user_text", "text": "Hello.", "parent_session_uid": "wren-1"}
        with pytest.raises(Refused, match="erased"):
            user.ingest("b1", "helper", "g1", [EVENT | {"record": subagent}])

        as_backed_up = "UPDATE sessions SET uid = 'wren-1', erased_at = NULL WHERE id = (SELECT min(id) FROM sessions)"
        deployment.sql(as_backed_up)
        assert archive(deployment, "restore")["problems"] == []
        caller.wait_for_queue("maintenance")
        assert traces(deployment, "wren") == []


def test_users_are_erased_whole_and_restored_apart(deployment):
    deployment.start("api")
    caller = deployment.api("chat")
    with Client(caller.url, caller.token) as app:
        alice, bob, cy = map(app.for_user, ("alice", "bob", "cy"))
        for user, name in ((app, "app"), (alice, "canary"), (bob, "bob"), (cy, "cy")):
            user.add(f"heron of {name}", "chat", "shop", {"by": name}, idempotency_key="k")
        assert (bob.status()["pending"], app.for_user("new").status()["pending"]) == (1, 0)
        deployment.start("worker", "--queues", "ingest,flush,maintenance")
        alice.add("My name is Canary.")
        alice.remember("A canary fact.", "user")
        alice.flush("chat", "shop", working_memory={"goal": "canary"}, episodes=[{"content": "A canary episode."}])
        caller.wait_for_queue("ingest")
        seal(deployment)

        receipt = app.erase_user("alice")
        assert (receipt["sessions"], receipt["events"], receipt["archive_objects"]) == (2, 2, 2)
        assert receipt["memories"] == 3
        assert traces(deployment, "canary") == []
        assert app.erase_user("nobody")["sessions"] == 0

        for role in ("api", "worker"):
            deployment.kill(role)
        deployment.catalog_url = deployment.env["BACKSTORY_CATALOG"] = deployment.new_database()
        assert archive(deployment, "restore")["problems"] == []
        deployment.start("api")
        deployment.start("worker", "--queues", "ingest")
        caller.wait_for_queue("ingest")
        assert [said(user) for user in (app, alice, bob, cy)] == [
            ["heron of app"],
            [],
            ["heron of bob"],
            ["heron of cy"],
        ]
        assert bob.search("heron", metadata={"by": "bob"})["results"]
        with pytest.raises(Refused, match="erased"):
            alice.add("heron", "chat")
        assert archive(deployment, "verify")["problems"] == []
        alice.add("heron", "another chat")
