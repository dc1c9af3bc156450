"""Walks the app's own route table and the MCP tools, so that nothing new can be left unguarded.

An outsider makes the same requests twice: in a corpus that holds someone's hidden things, and in an empty one. Any
difference between the answers, even a count, is a leak. The console has no routes but its files, and uses these.
"""

import httpx
import pytest

from backstory.mcp import tools
from service.api.end_users import OPEN_VIEWS
from tests.service.grants.walk import (
    GUARDED,
    OPERATIONS,
    RULES,
    SECRET,
    call,
    call_tool,
    filtered_calls,
    filtered_tool_calls,
    hide_things,
    told,
    work,
)
from tests.support.answers import refusal
from tests.support.installation import ALL_ROLES

# The stated exceptions: a session's id that is taken, and the counts of waiting work.
MAY_DIFFER = {"ingest", "add_messages", "restore_session", "standings", "flush", "status", "metrics"}
OF_THE_CORPUS = {"get_job", "list_jobs", "retry_job"}  # for an admin
SIGNING_IN = {"make_sign_in_link", "sign_in"}
# An admin can't read what is private, but may erase, move or redact it, and sees the index's totals.
ON_WHAT_IS_PRIVATE = {"erase_session", "erase_project", "merge_project", "redact", "generations", "run_pass"}
OWNERS_VIEWS = ("session_get", "get_memory", "get_promotion")


def outsiders(make, corpus, project):
    """The same caller beside the hidden things, and alone. They have a session, so that scores and counts have one."""
    callers = [make(corpus), make(f"{corpus}-empty")]
    records = work("own-ibis", 10)
    for caller in callers:
        caller.ingest("own", records, project)
    return callers


def ask_both(callers, ask, what, things, fields=None):
    """Background work changes answers too, so each is asked when there is none."""
    answers = []
    for caller in callers:
        if not fields:
            caller.settle()
        answers.append(told(ask(caller, what, things, **fields or {})))
    assert SECRET not in answers[0][1], (what, fields)
    assert '"class":"invalid_request"' not in answers[0][1] or what == "unknown_tool", (what, fields, answers[0])
    return answers


def assert_reading_is_alike(callers, things):
    calls = [(call_tool, tool, {}) for tool in tools.READING]
    calls += [(call, *each) for each in filtered_calls(things)]
    calls += [(call_tool, *each) for each in filtered_tool_calls(things)]
    for ask, what, fields in calls:
        beside, alone = ask_both(callers, ask, what, things, fields)
        assert beside == alone, (what, fields)


def test_without_a_token_only_the_public_routes_answer(stack):
    with httpx.Client(base_url=stack.url, trust_env=False) as stranger:
        for rule in (RULES[view] for view in GUARDED):
            (method,) = rule.methods - {"HEAD", "OPTIONS"}
            response = stranger.request(method, rule.build(dict.fromkeys(rule.arguments, "x"))[1], content=b"{")
            assert (rule.rule, response.status_code) == (rule.rule, 401)
        assert stranger.post("/mcp", content=b"{").status_code == 401


def test_each_route_refuses_a_token_that_lacks_its_role(api):
    things = hide_things(api(), "vault")
    operations = OPERATIONS.values()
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


def test_the_walk_finds_the_things_for_their_owner(api):
    things = hide_things(owner := api(), "vault", "private")
    showing = {
        view
        for view in GUARDED
        if OPERATIONS.get(view, {}).get("x-role") == "read" and SECRET in call(owner, view, things).text
    }
    assert showing >= {"search", "session_list", "session_records", "why", "context", "brief", "hint", "list_memories"}
    assert [tool for tool in tools.READING if SECRET not in call_tool(owner, tool, things).text] == []
    finding = {
        name
        for view, fields in filtered_calls(things)
        for name in fields
        if SECRET in call(owner, view, things, **fields).text
    }
    assert finding == {name for _, fields in filtered_calls(things) for name in fields} - {"by"}  # only counts


@pytest.mark.parametrize(
    ("project", "visibility", "outsider"),
    [
        ("vault", "project", {"corpus": "of-others"}),
        ("vault", "project", {"principal": "bo", "projects": ["open"]}),
        ("vault", "project", {"principal": "ana", "projects": ["open"], "roles": ["read", "write", "approve"]}),
        (None, "project", {"principal": "bo", "roles": ["read", "write"]}),
        ("open", "private", {"principal": "bo", "roles": ["read", "write"]}),
        ("open", "private", {"principal": "bo", "roles": ["read", "write", "admin"]}),
    ],
    ids=[
        "another corpus",
        "an admin of another project",
        "the owner with another project",
        "another principal",
        "a teammate, of private sessions",
        "an admin, of private sessions",
    ],
)
def test_hidden_things_change_no_answer(api, corpus, project, visibility, outsider):
    owner = api()
    things = hide_things(owner, project, visibility)
    is_elsewhere, is_admin = "corpus" in outsider, "admin" in outsider.get("roles", ALL_ROLES)
    callers = outsiders(lambda name: api(**outsider | {"corpus": name}), corpus + outsider.get("corpus", ""), "open")
    exempt = MAY_DIFFER | (
        OF_THE_CORPUS if not is_elsewhere and (is_admin or outsider["principal"] == "ana") else set()
    )
    callers[0].settle()
    before = [told(call(owner, view, things)) for view in OWNERS_VIEWS]
    assert_reading_is_alike(callers, things)
    # Writes that may rightly succeed go last, so that they don't colour the other answers.
    for tool in (tools.correct_memory, tools.propose_promotion):
        beside, alone = ask_both(callers, call_tool, tool, things)
        assert beside == alone
    views = set(GUARDED) - (ON_WHAT_IS_PRIVATE if is_admin and visibility == "private" else set())
    for view in sorted(views, key=lambda view: (view in MAY_DIFFER, view)):
        beside, alone = ask_both(callers, call, view, things)
        if view == "list_jobs" and is_elsewhere:
            # An admin sees the service's own jobs too, which beat adds whenever it comes by.
            assert not job_ids(callers[0]) & job_ids(owner)
        elif view not in exempt:
            assert beside == alone, view
    beside, alone = ask_both(callers, call_tool, tools.remember, things)
    assert beside == alone
    assert [told(call(owner, view, things)) for view in OWNERS_VIEWS] == before


def job_ids(caller):
    return {job["job_id"] for job in caller.get("/v2/jobs", limit=500).json()["jobs"]}


def as_user(caller, user_id):
    caller.http.headers.update({"Backstory-User": user_id} if user_id else {})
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
    callers = outsiders(lambda name: as_user(api(principal, roles=roles, corpus=name), user_id), corpus, "vault")
    callers[0].settle()
    before = [told(call(owner, view, things)) for view in ("session_get", "get_memory", "search", "context")]
    assert SECRET in call_tool(owner, tools.search_sessions, things).text
    assert_reading_is_alike(callers, things)
    for view in sorted(GUARDED, key=lambda view: view in MAY_DIFFER):
        beside, alone = ask_both(callers, call, view, things)
        if user_id or view != "status":
            assert beside == alone, view
        if user_id and view not in OPEN_VIEWS | {"sign_in"}:
            assert "An end user can't do this" in beside[1], view
    assert [told(call(owner, view, things)) for view in ("session_get", "get_memory", "search", "context")] == before
