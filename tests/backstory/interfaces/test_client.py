import json
import re
from datetime import UTC, datetime
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import httpx
import pytest

from backstory import BackstoryError, Client, JobFailed, JobPending, Refused, Unreachable
from backstory.client import answers, memories, sessions
from backstory.presenting.citations import whole_sources
from tests.support.installation import free_port


class Between(httpx.HTTPTransport):
    """Stands between the client and the real server."""

    def __init__(self, meddle=None):
        super().__init__(verify=False)
        self.requests = []
        self.meddle = meddle or (lambda request, send: send(request))

    def handle_request(self, request):
        self.requests.append(request)
        return self.meddle(request, super().handle_request)


def typed(value, kind, path="answer"):
    """Assert that a value has exactly its declared shape, and return it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        fields = get_type_hints(kind)
        assert kind.__required_keys__ <= value.keys() <= fields.keys(), path
        for name, item in value.items():
            typed(item, fields[name], f"{path}.{name}")
    elif origin in (Union, UnionType):
        if value is not None:
            typed(value, arguments[0], path)
    elif origin is Literal:
        assert value in arguments, path
    elif origin in (list, dict):
        assert isinstance(value, origin), path
        for item in value if origin is list else value.values():
            typed(item, arguments[-1], f"{path}[]")
    elif kind is not Any:
        assert isinstance(value, (int, float) if kind is float else kind), path
    return value


def event(sequence, text):
    record = {"kind": "user_text", "text": text, "timestamp": "2026-03-01T20:00:00Z"}
    return {"sequence": sequence, "byte_start": 0, "byte_end": 1, "project_id": "api", "record": record}


def test_every_route_has_a_method_whose_answer_is_as_declared(ana):
    wire = Between()
    client = Client(ana.url, ana.token, http_transport=wire)
    assert client.is_ready()
    typed(client.whoami(), answers.Grant)
    typed(client.ingest("b1", "s1", "g1", [event(1, "Retry on 409."), event(2, "Why?")]), answers.Ingested)
    flushed = client.flush("s1", "api", working_memory={"goal": "retry"}, episodes=[{"content": "We retry on 409."}])
    (uid,) = typed(flushed, answers.Flushed)["stored"]
    ana.settle()

    found = typed(
        client.search("retry", since=datetime(2026, 3, 1, tzinfo=UTC), group_sessions=True), answers.SearchAnswer
    )
    (record,) = typed(list(client.records(found["results"][0]["citation"])), list[answers.Record])
    assert record["record"]["text"] == "Retry on 409."
    typed(client.session_page(), answers.SessionPage)
    typed(client.session("s1"), answers.SessionDetails)

    assert typed(client.recall("retry", "api"), answers.Recalled)["results"][0]["uid"] == uid
    assert typed(client.update_memory(uid, pinned=True), answers.LinkedMemory)["pinned"]
    assert "We retry on 409." in typed(client.brief("api"), answers.Brief)["text"]
    assert len(typed(list(client.memories()), list[answers.Memory])) == 1

    approved, declined = (client.propose_promotion([uid], scope)["promotion_id"] for scope in ("user", "org"))
    assert typed(client.approve_promotion(approved), answers.Promotion)["state"] == "applied"
    assert client.revoke_promotion(approved)["state"] == "revoked"
    client.decline_promotion(declined, "Too narrow.")
    assert client.promotion(declined)["reason"] == "Too narrow."
    assert [each["promotion_id"] for each in client.promotions(state="revoked")] == [approved]

    preview = typed(client.maintain("project:api", dry_run=True), answers.MaintenanceReport)
    run_id = typed(client.apply_maintenance(preview["run_id"]), answers.MaintenanceReport)["run_id"]
    assert client.maintenance_run(run_id)["changes"] == list(client.maintenance_changes(run_id))
    assert typed(client.undo_maintenance(run_id), answers.MaintenanceReport)["state"] == "undone"
    assert typed(list(client.maintenance_runs("project:api")), list[answers.MaintenanceRun])

    name = typed(client.generations(), list[answers.Generation])[0]["name"]
    assert client.pause_generation(name)[0]["paused"]
    assert not client.resume_generation(name)[0]["paused"]
    assert client.activate_generation(name, waive=True)[0]["active"]
    assert client.run_embedding_pass()["reports"]
    job = client.job(typed(client.jobs(state="succeeded"), list[answers.Job])[0]["job_id"])
    for refused in (lambda: client.drop_generation(name), lambda: client.retry_job(job["job_id"])):
        with pytest.raises(Refused, match="revision_conflict"):
            refused()
    typed(client.status(), answers.Status)
    assert typed(client.overview(), answers.Overview)["totals"]["events"] == 2
    assert typed(client.activity("week", utc_offset=540), answers.Activity)["by"] == "week"
    assert "backstory_" in client.metrics()
    assert client.console_link().startswith(f"{ana.url}/#code=")

    corrected = typed(client.correct(uid, "We retry on 409 and 503."), answers.Remembered)["uid"]
    assert client.memory(corrected)["pinned"]
    assert client.delete_memory(corrected)["memories"] == 1
    assert client.session_standings(["s1", "free"]) == {"s1": "held"}
    assert typed(client.projects(), list[answers.Project])[0]["sessions"] == 1
    assert typed(client.merge_project("api", "shop"), answers.Merged)["sessions"] == 1
    assert typed(client.set_visibility("s1", "private"), answers.Shared)["sessions"] == 1
    assert client.set_project_visibility("shop", "project")["sessions"] == 1
    assert typed(client.ask_why({"about": "file", "files": [{"paths": ["a"]}]}, "shop"), answers.WhyAnswer)["more"] == 0
    assert not client.restore_session(next(client.exported_sessions()))["is_new"]
    assert client.restore_memories(list(client.exported_memories())) == {"added": 0}
    assert client.restore_decisions(client.exported_decisions()) == {"added": 0}
    assert client.hint("shop", "make", "error") == ""
    assert client.redact()["secrets"] == 0
    assert client.rebuild_index() == {}
    assert client.erase_session("s1")["events"] == 2
    assert client.erase_project("shop")["sessions"] == 0
    typed(client.for_user("al").add("Hello."), answers.Added)
    assert "Hello." in client.for_user("al").context("hello there")
    assert len(client.exported_users()) == 1
    assert client.erase_user("al")["events"] == 1

    sent = "\n".join(f"{request.method} {request.url.raw_path.decode().partition('?')[0]}" for request in wire.requests)
    unused = {
        f"{method.upper()} {path}"
        for path, operations in ana.get("/openapi.json").json()["paths"].items()
        for method in operations.keys() - {"parameters"}
        if not re.search(f"^{method.upper()} {re.sub('{.*?}', '[^/]+', path)}$", sent, re.MULTILINE)
    }
    # The first is `search` by another name, and the second is for browsers.
    assert unused == {"POST /v2/sessions/tools/session_search", "POST /v2/console/sign-in"}


def test_iterators_follow_cursors_and_stop_at_the_limit(client, ana, monkeypatch):
    monkeypatch.setattr(sessions, "SESSIONS_A_PAGE", 2)
    monkeypatch.setattr(memories, "MEMORIES_A_PAGE", 2)
    for number in range(5):
        ana.ingest(f"s{number}", [f"line {n}" for n in range(450 if number == 0 else 1)])
    stored = client.flush("s0", "api", episodes=[{"content": f"Fact {n}."} for n in range(5)])["stored"]

    assert len({session["session_uid"] for session in client.sessions()}) == 5
    assert len(list(client.sessions(limit=3))) == 3
    assert [memory["uid"] for memory in client.memories("project:api")] == stored[::-1]
    (whole,) = whole_sources(client.session("s0")["session"])
    assert [record["sequence"] for record in client.records(whole)] == list(range(1, 451))


@pytest.mark.parametrize("uid", [".", "..", "a/../b", "a//b/", "search", "é ?#%2F"])
def test_an_id_in_a_path_names_itself_alone(client, ana, uid):
    for each in (uid, "b"):
        ana.ingest(each, ["Hello."])
    assert client.erase_session(uid)["events"] == 1
    assert [session["session_uid"] for session in client.sessions()] == ["b"]


def test_a_lost_answer_starts_no_second_job(ana, client):
    uid = client.remember("Use pnpm.", "project:api")["uid"]

    def lose_the_first_answer(request, send):
        response = send(request)
        if len(wire.requests) == 1:
            raise httpx.ReadError("reset")
        return response

    wire = Between(lose_the_first_answer)
    unlucky = Client(ana.url, ana.token, http_transport=wire)
    unlucky.propose_promotion([uid], "user", from_scope="project:api")
    assert len(wire.requests) == 2
    assert [job["kind"] for job in client.jobs()].count("promotion.propose") == 1
    unlucky.propose_promotion([uid], "user", from_scope="project:api")
    assert [job["kind"] for job in client.jobs()].count("promotion.propose") == 2


def test_it_keeps_polling_a_server_that_will_not_wait(ana):
    def without_waiting(request, send):
        request.headers.pop("Prefer", None)
        return send(request)

    wire = Between(without_waiting)
    client = Client(ana.url, ana.token, http_transport=wire)
    stored = client.flush("s1", "api", episodes=[{"content": f"Fact {n}."} for n in range(300)])["stored"]
    assert len(stored) == 300
    assert wire.requests[-1].url.path.startswith("/v2/jobs/")


def test_a_job_that_waits_or_fails_says_so(api_alone, corpus):
    client = Client(api_alone.url, api_alone.token(corpus=corpus), job_timeout=0.1)
    with pytest.raises(JobPending) as pending:
        client.flush("s1", "api", episodes=[{"content": "Use pnpm."}])
    assert client.job(pending.value.job_id)["state"] == "queued"

    assert client.erase_session.submit("s1")["state"] == "queued"
    with pytest.raises(JobFailed) as failed:
        client.wait(client.job(pending.value.job_id))
    assert failed.value.error_class == "not_found"


def test_refusals_are_not_retried(ana):
    wire = Between()
    with pytest.raises(Refused) as refused:
        Client(ana.url, ana.token, http_transport=wire).remember("Use pnpm.", "everyone")
    assert (refused.value.error_class, refused.value.detail[:6]) == ("invalid_request", "scope:")
    assert len(wire.requests) == 1


def test_the_size_limit_is_on_the_text_and_not_on_its_escapes(client):
    state = {"notes": "连接池" * 100_000 + "\ud83d"}
    assert len(json.dumps(state)) > 2**20
    client.flush("s1", "api", working_memory=state)
    assert client.session("s1")["working_memory"]["notes"].startswith(state["notes"][:-1])
    with pytest.raises(Refused, match="over 1 MiB"):
        client.flush("s1", "api", working_memory={"notes": "x" * 20_000_000})


def test_bad_addresses_and_tokens_are_named_and_never_quoted():
    nobody = Client(f"http://127.0.0.1:{free_port()}", "token", retries=0)
    assert not nobody.is_ready()
    with pytest.raises(Unreachable):
        nobody.status()
    with pytest.raises(BackstoryError, match="must start with http"):
        Client("localhost:8790", "token")
    with pytest.raises(BackstoryError) as error:
        Client("http://localhost", "hunter2\nx")
    assert "hunter2" not in str(error.value)
