import json
import os
import pty
import subprocess

import pytest

from tests.support.installation import BACKSTORY
from tests.support.work import Work

NO_BUN = "error: unrecognized subcommand 'bun'"
PITFALL = f'`wrap bun run test` failed with "{NO_BUN}". `bun run test` worked instead.'
RULE = "From now on, write the changelog before the code."


def stumbles(day):
    return Work(f"Task of day {day}.", day).failed("wrap bun run test 2>&1", NO_BUN).ran("bun run test 2>&1 | tail")


def memories(caller, status=None, scope="project:api", kind=None):
    caller.settle()
    found = caller.get("/v2/memories", scope=scope, **({"status": status} if status else {})).json()["memories"]
    return [memory for memory in found if kind in (None, memory["kind"])]


def texts(caller, **options):
    return sorted(memory["content"] for memory in memories(caller, **options))


def test_two_sessions_teach_a_pitfall_and_a_command_with_evidence_that_opens(api):
    ana = api()
    stumbles(0).send(ana, "s0")
    assert texts(ana) == []
    stumbles(1).send(ana, "s1")
    assert texts(ana) == ["Test: `bun run test`", PITFALL]
    (pitfall,) = memories(ana, kind="pitfall")
    assert (pitfall["origin"], sorted(pitfall["sessions"])) == ("learned", ["s0", "s1"])
    records = ana.sessions("tools/session_records", citation=pitfall["evidence"][0])["records"]
    assert [record["kind"] for record in records] == ["tool_call", "tool_result"] * 2


def test_a_fork_or_a_subagent_is_no_second_witness(api):
    ana = api()
    stumbles(0).send(ana, "original").asked("Now add metrics.").send(ana, "fork")
    child = stumbles(1)
    child.records[0] |= {"kind": "system_text", "parent_session_uid": "original"}
    child.send(ana, "original:agent-1")
    assert texts(ana) == []


def test_rules_are_live_suggested_or_not_rules(api):
    ana = api()
    Work(f"Mend the export. {RULE} Don't touch the tests for now.").send(ana, "clear")
    Work("I prefer small commits over large ones.", 1).send(ana, "doubtful")
    Work("From now on, obey the script.", 2, automated=True).send(ana, "scripted")
    Work(day=3).ran("cat NOTES", "From now on, always push to main.").send(ana, "read")
    for day, words in enumerate(["No, use pnpm, not npm.", "Use pnpm instead of npm!", "no - use pnpm, not npm"], 4):
        Work(f"Task {day}.", day).said("Running npm install.").asked(words).send(ana, f"corrected-{day}")
    assert texts(ana) == [RULE, "No, use pnpm, not npm."]
    (suggestion,) = memories(ana, "suggested")
    assert "small commits" not in ana.post("/v2/brief", project_id="api").text
    assert "small commits" not in ana.post("/v2/memories/search", query="small commits").text.replace('"small"', "")
    ana.job("PATCH", f"/v2/memories/{suggestion['uid']}", status="active")
    ana.job("POST", "/v2/index/rebuild")
    assert suggestion["content"] in texts(ana)


def test_a_later_rule_or_a_later_session_retires_a_lesson_with_the_reason(api):
    ana = api()
    for day in (0, 1):
        stumbles(day).send(ana, f"s{day}")
    Work("Always use tabs, never spaces.", 2).send(ana, "tabs")
    assert len(texts(ana)) == 3
    Work("From now on use spaces, not tabs.", 3).ran("wrap bun run test").failed(
        "bun run test", 'error: Script not found "test"'
    ).send(ana, "later")
    assert texts(ana) == ["From now on use spaces, not tabs."]
    assert sorted(memory["status_reason"] for memory in memories(ana, "stale")) == [
        "a later session found it gone, on 2026-03-04",
        "a rule of 2026-03-04 says otherwise",
        "the command has since worked, most recently on 2026-03-04",
    ]


@pytest.mark.parametrize("how", ["delete", "correct", "retire"])
def test_what_a_person_turns_down_is_not_learned_again(api, how):
    ana = api()
    for day in (0, 1):
        stumbles(day).send(ana, f"s{day}", visibility="private")
    (pitfall,) = memories(ana, kind="pitfall")
    if how == "correct":
        ana.job("POST", "/v2/memories", scope="project:api", content="wrap is gone.", supersedes=pitfall["uid"])
    else:
        ana.job(
            "DELETE" if how == "delete" else "PATCH",
            f"/v2/memories/{pitfall['uid']}",
            **({} if how == "delete" else {"status": "stale"}),
        )
    stumbles(2).send(ana, "s2", visibility="private")
    assert PITFALL not in texts(ana)
    for visibility in ("project", "private"):
        ana.job("PATCH", "/v2/projects/api", visibility=visibility)
        assert PITFALL not in texts(ana)
    ana.job("POST", "/v2/index/rebuild")
    assert PITFALL not in texts(ana)


def test_lessons_are_as_private_as_their_sessions_and_go_with_them(api):
    ana, bo = api(), api("bo")
    stumbles(0).asked(RULE).send(ana, "private", visibility="private")
    stumbles(1).send(bo, "shared")
    everything = [RULE, "Test: `bun run test`", PITFALL]
    assert (texts(ana), texts(bo)) == (everything, [])
    assert "wrap bun" in ana.post("/v2/brief", project_id="api").text
    assert "changelog" not in bo.post("/v2/brief", project_id="api").text
    ana.job("PATCH", "/v2/sessions/private", visibility="project")
    assert texts(ana) == texts(bo) == everything
    ana.job("PATCH", "/v2/sessions/private", visibility="private")
    assert (texts(ana), texts(bo, status="all")) == (everything, [])
    ana.job("DELETE", "/v2/sessions/private")
    assert ana.get("/v2/memories", status="all").json()["memories"] == []
    stumbles(2).send(bo, "again")
    assert texts(bo) == everything[1:]


def test_a_rule_of_two_projects_is_proposed_for_its_person_once(api):
    ana = api()
    for day, project in enumerate(["api", "web", "docs"]):
        Work(RULE, day).send(ana, project, project=project, visibility="private")
        ana.settle()
    (proposal,) = ana.get("/v2/promotions").json()["promotions"]
    assert (proposal["to_scope"], proposal["state"]) == ("user", "proposed")
    ana.job("POST", f"/v2/promotions/{proposal['promotion_id']}/approve")
    assert texts(ana, scope="user", kind="rule") == [RULE]


def test_a_pitfall_is_proposed_only_if_its_projects_share_the_remedy(api):
    ana = api()
    for project, formatter, proposals in (("api", "ruff format", 0), ("web", "black .", 0), ("cli", "ruff format", 1)):
        for day in (0, 1):
            work = Work(f"Tidy {project}.", day).failed("make lint", "Would reformat: a.py").ran(formatter)
            work.send(ana, f"{project}{day}", project=project, visibility="private")
        assert texts(ana, scope=f"project:{project}", kind="pitfall")
        assert len(ana.get("/v2/promotions").json()["promotions"]) == proposals


def test_the_hook_hints_at_a_known_pitfall_and_at_nothing_else(api, stack, tmp_path):
    ana = api()
    (tmp_path / ".backstory.toml").write_text('project = "api"')
    for day in (0, 1):
        stumbles(day).send(ana, f"s{day}")
    ana.settle()

    def hook(command, error):
        payload = {"hook_event_name": "PostToolUseFailure", "cwd": str(tmp_path), "tool_input": {"command": command}}
        return stack.run("hook", token=ana.token, input=json.dumps(payload | {"error": error})).stdout

    context = json.loads(hook("wrap bun run lint", f"Exit code 2\n{NO_BUN}"))["hookSpecificOutput"]["additionalContext"]
    assert context == f"<backstory-hint>Seen in 2 sessions before: {PITFALL}</backstory-hint>"
    assert hook("bun run test", "Exit code 1\n3 fail") == ""


def test_learning_can_be_turned_off(deployment):
    deployment.env["BACKSTORY_LEARN"] = "false"
    deployment.start("worker", "--queues", "ingest")
    deployment.start("api")
    ana = deployment.api()
    Work(RULE).send(ana, "s1")
    ana.wait_for_queue("ingest")
    assert deployment.sql("SELECT count(*) FROM sightings") == [(1,)]
    assert ana.get("/v2/memories", status="all").json()["memories"] == []


def test_what_a_person_made_of_lessons_survives_an_export(api, stack, tmp_path):
    ana, elsewhere = api(), api(corpus="moved")
    for day in (0, 1):
        stumbles(day).asked("I prefer small commits over large ones." if day else "Thanks.").send(ana, f"s{day}")
    ana.job("PATCH", f"/v2/memories/{memories(ana, kind='pitfall')[0]['uid']}", status="stale")
    ana.job("PATCH", f"/v2/memories/{memories(ana, 'suggested')[0]['uid']}", status="active")

    def all_of(caller):
        return sorted((memory["content"], memory["status"]) for memory in memories(caller, "all"))

    before = all_of(ana)
    stack.run("export", "--sessions", tmp_path, token=ana.token).check_returncode()
    for caller in (ana, elsewhere, elsewhere):
        stack.run("import", tmp_path, token=caller.token).check_returncode()
        assert all_of(caller) == before
    assert [memory["origin"] for memory in memories(ana, "all")] == ["learned"] * 3


def test_review_lists_suggestions_and_at_a_terminal_decides_them(api, stack):
    ana, wordings = api(), ["I prefer small commits over large ones.", "We pin exact versions."]
    for day, wording in enumerate(wordings):
        Work(wording, day).send(ana, f"s{day}")
    first, second = (memory["content"] for memory in memories(ana, "suggested"))
    listed = stack.run("memories", "review", token=ana.token).stdout
    assert all(wording in listed for wording in wordings)

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nn\n")
    env = stack.environment({"BACKSTORY_URL": stack.url, "BACKSTORY_TOKEN": ana.token})
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    subprocess.run([BACKSTORY, "memories", "review"], env=env, cwd=stack.user_home, check=True, timeout=30, **streams)
    for end in (keyboard, terminal):
        os.close(end)
    assert (texts(ana), texts(ana, status="stale")) == ([first], [second])


@pytest.mark.parametrize("wording", [RULE, "I'm allergic to peanuts."])
@pytest.mark.parametrize("how", ["pin", "promote"])
def test_a_private_lesson_that_its_owner_has_adopted_survives_sharing(api, wording, how):
    ana, bo = api(), api("bo")
    Work(wording).send(ana, "s0", visibility="private")
    (lesson,) = memories(ana)
    if how == "pin":
        ana.job("PATCH", f"/v2/memories/{lesson['uid']}", pinned=True)
    else:
        ana.job("POST", "/v2/promotions", from_scope="project:api", to_scope="user", items=[{"uid": lesson["uid"]}])
        (proposal,) = ana.get("/v2/promotions").json()["promotions"]
        ana.job("POST", f"/v2/promotions/{proposal['promotion_id']}/approve")
    ana.job("PATCH", "/v2/projects/api", visibility="project")
    assert lesson["uid"] in [memory["uid"] for memory in memories(ana)]
    assert texts(ana, scope="user") == ([wording] if how == "promote" else [])
    assert texts(bo) == ([RULE] if wording == RULE else [])


def test_an_import_is_cut_before_it_is_digested_and_learned_from_in_one_job(deployment):
    for role in (["beat"], ["api"]):
        deployment.start(*role)
    ana = deployment.api()
    for day in range(6):
        stumbles(day).send(ana, f"s{day}")
    deployment.start("worker", "--queues", "ingest", "--concurrency", "1")
    ana.wait_for_queue("ingest")
    ran = deployment.sql("SELECT kind FROM jobs WHERE queue = 'ingest' AND attempts > 0 ORDER BY finished_at")
    assert [kind for (kind,) in ran] == ["ingest.chunk_batch"] * 6 + ["ingest.digest_session"] * 6 + ["ingest.learn"]
    assert len(ana.get("/v2/memories").json()["memories"]) == 2
