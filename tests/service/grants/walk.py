"""Things to hide, and a request for them through each of the app's routes, filters and MCP tools."""

import inspect
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from backstory.mcp import tools
from service.api.app import create_app
from service.foundation.settings import Settings
from service.grants.end_users import JOINT, hashed
from service.runtime import Runtime
from tests.support.answers import flush
from tests.support.work import START, Work

SECRET = "canary-ibis-58"
FAILURE = "unknown option '--fast'"
PUBLIC = {"healthz", "static", "openapi_json", "openapi_swagger_ui", "index"}
APP = create_app(Runtime(Settings(tokens=Path("absent.json"))))
RULES = {rule.endpoint.partition(".")[2] or rule.endpoint: rule for rule in APP.url_map.iter_rules()}
SPECIFICATION = APP.test_client().get("/openapi.json").json
OPERATIONS = {
    operation["operationId"]: operation
    for path in SPECIFICATION["paths"].values()
    for operation in path.values()
    if "operationId" in operation
}
GUARDED = sorted(RULES.keys() - PUBLIC)
# Ids and times, and how much of a session beat has archived by now.
INCIDENTAL = re.compile(r'code=[\w-]+|[0-9a-f]{24,}|corpus-[\w-]+|\d{4}-\d\d-\d\dT[\d:.]+Z|"archived":\d+')


def work(word, minutes_ago):
    """Two of these teach a rule, a pitfall and a command. They are recent, or beat would flush them meanwhile."""
    day = (datetime.now(UTC) - timedelta(minutes=minutes_ago) - START) / timedelta(days=1)
    session = Work(f"Mend the {word} export. From now on, ask {word} first.", day, branch="ibis", metadata={"tier": 1})
    session.failed("wrap make test", f"error: profile {word}: {FAILURE}").ran("make test")
    session.edited("ibis.py", f"retry('{word}')").ran(f'git commit -m "{word}"', f"[ibis abc1234] {word}")
    return session.said(f"The {word} export now retries with a backoff, and the tests pass.").records


def hide_things(owner, project, visibility="project"):
    """In a project; or, without one or in private, in sessions that are the owner's alone and in their own scope."""
    in_project = project and visibility == "project"
    scope = f"project:{project}" if in_project else "user"
    event_ids = owner.ingest("s1", work(SECRET, 15), project, visibility=visibility)["accepted"]["event_ids"][:1]
    owner.ingest("s2", work(SECRET, 14), project, visibility=visibility)
    owner.ingest("s1-helper", [{"kind": "system_text", "text": SECRET, "parent_session_uid": "s1"}], project)
    if in_project:
        flush(owner, "s1", f"{SECRET} was flushed", project_id=project, working_memory={"goal": SECRET})
    body = {"scope": scope, "content": SECRET, "session_id": "s1"}
    job = owner.http.post("/v2/memories", json=body, headers={"Prefer": "wait=30"}).json()
    uid = job["result"]["uid"]
    proposal = {"from_scope": scope, "to_scope": "org", "items": [{"uid": uid}]}
    is_end_user = "Backstory-User" in owner.http.headers
    things = SimpleNamespace(
        owner=owner.principal,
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
        "restore_decisions": {"unlearned": [{"scope": things.scope, "matter": "1"}]},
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
        "hint": {"project_id": things.project, "command": "wrap make test", "output": f"error: {FAILURE}"},
        "update_memory": {"pinned": True},
        "brief": {"project_id": things.project},
        "propose": things.proposal,
        "maintain": {"scope": things.scope, "dry_run": True},
    }


def filters(things):
    """By the name of an optional field, values that would pick the hidden things. A new field must be added here."""
    tuning = ("limit", "cursor", "context", "before", "after", "offset", "max_chars", "time_zone", "utc_offset")
    return {
        **dict.fromkeys((*tuning, "citation", "files", "instructions", "text"), ()),
        **{name: [True, False] for name in ("automated", "has_project", "is_subagent", "pinned", "failed")},
        **{name: ["s1"] for name in ("session_uid", "session_id", "parent_session_uid", "uid_prefix")},
        **{name: [things.project] for name in ("project", "project_id")},
        "projects": [[things.project]],
        "scope": [things.scope, f"project:{things.project}"],
        "owner": [things.owner, f"{things.owner}{JOINT}{hashed('alice')}", "me"],
        "since": ["2d"],
        "until": ["today"],
        "branch": ["ibis"],
        "file": ["ibis.py"],
        "commits": [[{"sha": "abc1234", "subjects": [SECRET]}]],
        "group_sessions": [True],
        "compacted": [True],
        "kinds": [["tool"]],
        "role": ["user", "tool"],
        "metadata": [{"tier": 1}],
        "exclude_sessions": [["own"], ["s2"]],
        "status": ["all"],
        "origin": ["learned", "stated"],
        "state": ["proposed"],
        "by": ["day"],
    }


def filtered_calls(things):
    """Each view that reads, with each of its optional fields in turn."""
    values = filters(things)
    for view, operation in OPERATIONS.items():
        if operation.get("x-role") == "read":
            names = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
            if "requestBody" in operation:
                reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
                schema = SPECIFICATION["components"]["schemas"][reference.rpartition("/")[2]]
                names += [name for name in schema["properties"] if name not in schema.get("required", ())]
            yield from ((view, {name: value}) for name in names for value in values[name])
    yield "brief", {"session_id": "s1", "compacted": True}
    yield "why", {"about": "commit", "commits": values["commits"][0]}


def filtered_tool_calls(things):
    values = filters(things)
    for tool in tools.READING:
        optional = [each.name for each in _parameters(tool) if each.default is not each.empty]
        yield from ((tool, {name: value}) for name in optional for value in values[name])


def call(caller, view, things, /, **fields):
    rule = RULES[view]
    (method,) = rule.methods - {"HEAD", "OPTIONS"}
    body, query = (bodies(things).get(view, {}) | fields, None) if method != "GET" else ({}, fields)
    if rule.endpoint.startswith("version_two."):
        body |= {"schema_version": "2.0", "access_domain": caller.corpus}
    path = rule.build({name: things.ids[name] for name in rule.arguments})[1]
    return caller.http.request(method, path, params=query, json=body or None, headers={"Prefer": "wait=30"})


def call_tool(caller, tool, things, /, **fields):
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
    arguments = {each.name: known[each.name] for each in _parameters(tool) if each.default is each.empty} | fields
    arguments |= {"project": things.project} if tool in (tools.remember, tools.why) else {}
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool.__name__, "arguments": arguments},
    }
    return caller.http.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream"})


def _parameters(tool):
    return list(inspect.signature(tool).parameters.values())[1:]


def told(response):
    return response.status_code, INCIDENTAL.sub("_", response.text)
