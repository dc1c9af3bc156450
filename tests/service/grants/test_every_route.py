"""Walks the app's own route table and the MCP tools, so that nothing new can be left unguarded.

An outsider makes the same requests twice: in a corpus that holds someone's hidden things, and in an empty one. Any
difference between the answers, even a count, is a leak. The console has no routes but its files, and uses these.
"""

import inspect
import re
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from backstory.mcp import tools
from service.api.app import create_app
from service.api.end_users import OPEN_VIEWS
from service.foundation.settings import Settings
from service.runtime import Runtime
from tests.support.answers import flush, refusal
from tests.support.installation import ALL_ROLES

SECRET = "canary-ibis-58"
PUBLIC = {"healthz", "static", "openapi_json", "openapi_swagger_ui", "index"}
RULES = {
    rule.endpoint.partition(".")[2] or rule.endpoint: rule
    for rule in create_app(Runtime(Settings(tokens=Path("absent.json")))).url_map.iter_rules()
}
GUARDED = sorted(RULES.keys() - PUBLIC)
# The stated exceptions: a session's id that is taken, and the counts of waiting work.
MAY_DIFFER = {"ingest", "add_messages", "restore_session", "standings", "flush", "status", "metrics"}
OF_THE_CORPUS = {"get_job", "list_jobs", "retry_job"}  # for an admin
SIGNING_IN = {"make_sign_in_link", "sign_in"}
INCIDENTAL = re.compile(r"code=[\w-]+|[0-9a-f]{24,}|corpus-[\w-]+|\d{4}-\d\d-\d\dT[\d:.]+Z")


def hide_things(owner, project):
    """In a project; or, with None, in a session without one and in the owner's own scope."""
    scope = f"project:{project}" if project else "user"
    event_ids = owner.ingest("s1", [{"kind": "user_text", "text": SECRET, "title": SECRET}], project)["accepted"][
        "event_ids"
    ]
    if project:
        flush(owner, "s1", f"{SECRET} was flushed", project_id=project, working_memory={"goal": SECRET})
    body = {"scope": scope, "content": SECRET, "session_id": "s1"}
    job = owner.http.post("/v2/memories", json=body, headers={"Prefer": "wait=30"}).json()
    uid = job["result"]["uid"]
    proposal = {"from_scope": scope, "to_scope": "org", "items": [{"uid": uid}]}
    is_end_user = "Backstory-User" in owner.http.headers
    things = SimpleNamespace(
        project=project or "any",
        scope=scope,
        proposal=proposal,
        citation={
            "session_uid": "s1",
            "source_generation": "g1",
            "first_sequence": 1,
            "last_sequence": 1,
            "event_ids": event_ids,
        },
        ids={
            "session_uid": "s1",
            "uid": uid,
            "job_id": job["job_id"],
            "promotion_id": "x" if is_end_user else owner.job("POST", "/v2/promotions", **proposal)["promotion_id"],
            "run_id": "x" if is_end_user else owner.job("POST", "/v2/maintenance", scope=scope)["run_id"],
            "name": "absent",
            "user_id": "alice",
            "project_id": project or "any",
        },
    )
    owner.settle()
    return things


def bodies(things):
    """By view. One that takes a body and is missing here is refused as invalid, which fails the walk."""
    event = {"sequence": 9, "byte_start": 0, "byte_end": 0, "project_id": things.project, "record": {"kind": "meta"}}
    times = dict.fromkeys(("created_at", "revised_at"), "2026-03-01")
    memory = {"uid": things.ids["uid"], "scope": things.scope, "content": "Restored.", "status": "stale", **times}
    return {
        "ingest": {"batch_id": "b9", "session_uid": "s1", "source_generation": "g1", "events": [event]},
        "add_messages": {"messages": [{"role": "user", "content": "Hello."}], "session_id": "s1"},
        "context": {"query": "canary ibis"},
        "standings": {"session_uids": ["s1"]},
        "restore_session": {"session_uid": "s1", "project_ids": [things.project], "visibility": "project"},
        "restore_memories": {"memories": [memory]},
        "merge_project": {"into": "elsewhere"},
        "search": {"query": "canary ibis"},
        "session_search": {"query": "canary ibis", "session_uid": "s1"},
        "session_get": {"session_uid": "s1"},
        "session_records": {"citation": things.citation},
        "flush": {"session_id": "s1", "project_id": things.project},
        "remember": {"scope": things.scope, "content": "Overwritten.", "supersedes": things.ids["uid"]},
        "search_memories": {"query": "canary ibis"},
        "share_session": {"visibility": "private"},
        "share_project": {"visibility": "private"},
        "why": {"project_id": things.project, "about": "file", "files": [{"paths": ["ibis.py"]}]},
        "hint": {"project_id": things.project, "command": "make", "output": "make: command not found"},
        "update_memory": {"pinned": True},
        "brief": {"project_id": things.project},
        "propose": things.proposal,
        "maintain": {"scope": things.scope, "dry_run": True},
    }


def call(caller, view, things):
    rule = RULES[view]
    (method,) = rule.methods - {"HEAD", "OPTIONS"}
    body = bodies(things).get(view, {})
    if rule.endpoint.startswith("version_two."):
        body |= {"schema_version": "2.0", "access_domain": caller.corpus}
    path = rule.build({name: things.ids[name] for name in rule.arguments})[1]
    return caller.http.request(method, path, json=body or None, headers={"Prefer": "wait=30"})


def call_tool(caller, tool, things):
    known = {
        "query": "canary ibis",
        "citation": "s1@g1:1",
        "session_uid": "s1",
        "content": "Overwritten.",
        "uid": things.ids["uid"],
        "uids": [things.ids["uid"]],
        "to_scope": "org",
        "target": "ibis.py",
    }
    _, *parameters = inspect.signature(tool).parameters.values()
    arguments = {each.name: known[each.name] for each in parameters if each.default is each.empty}
    arguments |= {"project": things.project} if tool in (tools.remember, tools.why) else {}
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool.__name__, "arguments": arguments},
    }
    return caller.http.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream"})


def told(response):
    return response.status_code, INCIDENTAL.sub("_", response.text)


def test_without_a_token_only_the_public_routes_answer(stack):
    with httpx.Client(base_url=stack.url, trust_env=False) as stranger:
        for rule in (RULES[view] for view in GUARDED):
            (method,) = rule.methods - {"HEAD", "OPTIONS"}
            response = stranger.request(method, rule.build(dict.fromkeys(rule.arguments, "x"))[1], content=b"{")
            assert (rule.rule, response.status_code) == (rule.rule, 401)
        assert stranger.post("/mcp", content=b"{").status_code == 401


def test_each_route_refuses_a_token_that_lacks_its_role(api):
    things = hide_things(api(), "vault")
    operations = [each for path in api().get("/openapi.json").json()["paths"].values() for each in path.values()]
    roles = {each["operationId"]: each["x-role"] for each in operations if "x-role" in each}
    assert set(GUARDED) - roles.keys() == {"whoami", "status", "get_job", "list_jobs", "unknown_tool", *SIGNING_IN}
    lacking = {role: api(roles=set(ALL_ROLES) - {role}) for role in ALL_ROLES}
    open_to_admin = {each["operationId"] for each in operations if "x-or-role" in each}
    for view, role in roles.items():
        caller = api(roles=set(ALL_ROLES) - {role, "admin"}) if view in open_to_admin else lacking[role]
        assert (view, refusal(call(caller, view, things))) == (view, "forbidden_scope")
    for role, group in (("read", tools.READING), ("write", tools.WRITING)):
        for tool in group:
            assert "forbidden_scope" in call_tool(lacking[role], tool, things).text


@pytest.mark.parametrize(
    ("project", "outsider"),
    [
        ("vault", {"corpus": "corpus-of-others"}),
        ("vault", {"principal": "bo", "projects": ["open"]}),
        ("vault", {"principal": "ana", "projects": ["open"], "roles": ["read", "write", "approve"]}),
        (None, {"principal": "bo", "roles": ["read", "write"]}),
    ],
    ids=["another corpus", "an admin of another project", "the owner with another project", "another principal"],
)
def test_hidden_things_change_no_answer(api, corpus, project, outsider):
    owner = api()
    things = hide_things(owner, project)
    beside, alone = api(**outsider), api(**outsider | {"corpus": f"{corpus}-empty"})
    for caller in (beside, alone):
        # Something of their own, so that scores and counts have something to be about.
        caller.ingest("own", ["an ibis of my own"], "open")
        caller.settle()
    sees_jobs = "corpus" not in outsider and (beside.principal == "ana" or "roles" not in outsider)
    before = [told(call(owner, view, things)) for view in ("session_get", "get_memory", "get_promotion")]
    # Writes that may rightly succeed go last, so that they don't colour the other answers.
    for tool in (*tools.READING, tools.correct_memory, tools.propose_promotion):
        assert told(call_tool(beside, tool, things)) == told(call_tool(alone, tool, things))
    for view in sorted(GUARDED, key=lambda view: view in MAY_DIFFER):
        answer, answer_alone = (told(call(caller, view, things)) for caller in (beside, alone))
        assert SECRET not in answer[1]
        assert '"class":"invalid_request"' not in answer[1] or view == "unknown_tool", (view, answer)
        if view not in MAY_DIFFER and not (sees_jobs and view in OF_THE_CORPUS):
            assert (view, answer) == (view, answer_alone)
    assert told(call_tool(beside, tools.remember, things)) == told(call_tool(alone, tools.remember, things))
    assert [told(call(owner, view, things)) for view in ("session_get", "get_memory", "get_promotion")] == before


def as_user(caller, user_id):
    caller.http.headers["Backstory-User"] = user_id
    return caller


@pytest.mark.parametrize(
    ("project", "principal", "user_id"),
    [("vault", "chat", "bob"), (None, "chat", "bob"), ("vault", "other", "alice"), ("vault", "chat", None)],
    ids=["another user", "another user, in no project", "another application's user", "the token itself"],
)
def test_an_end_users_things_change_no_answer_and_take_no_id(api, corpus, project, principal, user_id):
    owner = as_user(api("chat"), "alice")
    things = hide_things(owner, project)
    roles = ALL_ROLES if user_id else ["read", "write"]
    beside, alone = (api(principal, roles=roles, corpus=name) for name in (corpus, f"{corpus}-empty"))
    for caller in (beside, alone):
        (as_user(caller, user_id) if user_id else caller).ingest("own", ["an ibis of my own"], "open")
        caller.settle()
    before = [told(call(owner, view, things)) for view in ("session_get", "get_memory", "search", "context")]
    for tool in tools.READING:
        assert told(call_tool(beside, tool, things)) == told(call_tool(alone, tool, things))
    assert SECRET in call_tool(owner, tools.search_sessions, things).text
    for view in sorted(GUARDED, key=lambda view: view in MAY_DIFFER):
        answer, answer_alone = (told(call(caller, view, things)) for caller in (beside, alone))
        assert SECRET not in answer[1]
        if user_id or view != "status":
            assert (view, answer) == (view, answer_alone)
        if user_id and view not in OPEN_VIEWS | {"sign_in"}:
            assert (view, "An end user can't do this" in answer[1]) == (view, True)
        for caller in (beside, alone):
            caller.settle()
    assert [told(call(owner, view, things)) for view in ("session_get", "get_memory", "search", "context")] == before
