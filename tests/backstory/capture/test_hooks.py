import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.installation import BACKSTORY
from tests.support.transcripts import line, write

PROJECT = "/nowhere/shop"


def event(name, transcript, **fields):
    return {"hook_event_name": name, "session_id": "s1", "transcript_path": transcript, "cwd": PROJECT, **fields}


@pytest.fixture
def file(tmp_path):
    exchange = line("user", "Move the herons to Postgres"), line("assistant", "The herons have moved.")
    return write(tmp_path / "transcripts/s1.jsonl", *exchange)


@pytest.fixture
def silent_server():
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=64) as listener:
        yield listener


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_a_turn_is_captured_with_its_subagents_and_its_late_last_line(machine, file, sources_of, found, wait_until):
    write(file.with_suffix("") / "subagents/agent-a.jsonl", line("user", "Look", isSidechain=True, agentId="a"))
    result = machine.run("hook", stdin=event("Stop", file))
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    wait_until(lambda: sources_of("s1:agent-a"))
    write(file, line("assistant", "Written after the hook"), mode="a")
    wait_until(lambda: sources_of() == {"1": 3})
    assert len(found("herons")) == 2
    wait_until(lambda: not machine.uploaders())
    assert "Imported 0 new records" in machine.run("import", file.parent).stdout


def test_cursor_and_the_other_files_among_subagents_raise_no_alarm(machine, file, tmp_path, sources_of, wait_until):
    for name in ("workflows/wf_1/journal.jsonl", "other.jsonl"):
        write(file.with_suffix("") / "subagents" / name, {"type": "started", "key": "a"})
    of_cursor = write(tmp_path / "c1.jsonl", {"role": "user", "message": {"content": "Hi"}})
    machine.run("hook", stdin=event("stop", of_cursor, session_id="c1", cursor_version="3.1"))
    machine.run("hook", stdin=event("StopFailure", file))
    wait_until(lambda: sources_of() == {"1": 2} and not machine.uploaders())
    assert "could not capture" not in machine.run("hook", stdin=event("SessionStart", file)).stdout


def test_a_session_whose_end_never_comes_is_flushed_when_idle(machine, stack, ana, file, found, sources_of, wait_until):
    machine.run("hook", stdin=event("Stop", file))
    wait_until(sources_of)
    assert len(found("herons")) == 2
    stack.sql("UPDATE sessions SET unflushed_since = now() - interval '1 day' WHERE corpus = %s", [ana.corpus])
    wait_until(lambda: "herons" in ana.post("/v2/brief", project_id=PROJECT).json()["text"])


def test_the_end_of_a_session_opens_the_next_with_a_brief_and_it_can_resume(machine, ana, file, found, wait_until):
    assert machine.run("hook", stdin=event("SessionStart", file)).stdout == ""
    machine.run("hook", stdin=event("SessionEnd", file))
    wait_until(lambda: "herons" in ana.post("/v2/brief", project_id=PROJECT).json()["text"])
    next_session = event("SessionStart", "/not/written/yet", session_id="next")
    answer = json.loads(machine.run("hook", stdin=next_session).stdout)
    assert answer["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    brief = answer["hookSpecificOutput"]["additionalContext"]
    assert brief.startswith("<backstory-brief>")
    assert "Move the herons to Postgres" in brief

    write(file, line("user", f"{brief}Now the storks"), mode="a")
    machine.run("hook", stdin=event("SessionEnd", file))
    wait_until(lambda: "storks" in ana.post("/v2/brief", project_id=PROJECT).json()["text"])
    assert len(found("Move the herons")) == 1


def test_a_brief_in_a_wide_script_stays_within_the_agents_cap(machine, ana, file):
    episodes = [{"content": f"{number} " + "连接池超时" * 60} for number in range(30)]
    ana.job("POST", "/v2/sessions/flush", session_id="s0", project_id=PROJECT, episodes=episodes)
    answer = json.loads(machine.run("hook", stdin=event("SessionStart", file)).stdout)
    assert 4000 < len(answer["hookSpecificOutput"]["additionalContext"].encode()) <= 9000


def test_a_lifecycle_event_is_passed_on_for_the_project_where_the_hook_ran(machine, ana, wait_until):
    write(machine.home / ".backstory.toml", 'project = "api"')
    payload = {"session_id": "s1", "episodes": [{"content": "Retry on 409."}]}
    machine.run("hook", stdin={"event": "SessionEnd", "timestamp": "2026-03-01T20:00:00Z", "payload": payload})
    wait_until(lambda: "Retry on 409." in ana.post("/v2/brief", project_id="api").json()["text"])


def test_codex_may_leave_the_transcripts_path_out(machine, sources_of, wait_until):
    message = {"type": "message", "role": "user", "content": [{"text": "Hi"}]}
    items = {"type": "session_meta", "payload": {"id": "s1"}}, {"type": "response_item", "payload": message}
    write(machine.home / ".codex/sessions/2026/03/01/rollout-2026-03-01T20-00-00-s1.jsonl", *items)
    machine.run("hook", stdin=event("Stop", None))
    assert wait_until(sources_of) == {"1": 1}


def test_twenty_hooks_share_one_uploader_and_a_silent_server_only_delays_the_data(
    machine, api, file, silent_server, wait_until
):
    def point_at(url, token):
        write(machine.state / "stack.json", {"url": url, "token": token, "settings": {}})

    del machine.env["BACKSTORY_DEADLINE_FACTOR"]
    point_at(url_of(silent_server), "unanswered")
    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(lambda _: machine.run("hook", stdin=event("Stop", file)), range(20)))
    assert {(result.returncode, result.stdout, result.stderr) for result in results} == {(0, "", "")}
    assert len(machine.uploaders()) == 1

    start = machine.run("hook", stdin=event("SessionStart", file))
    assert start.returncode == 0
    assert "gave up waiting for the server" in json.loads(start.stdout)["systemMessage"]

    caller = api()
    point_at(caller.url, caller.token)
    silent_server.close()
    assert wait_until(lambda: caller.sessions("tools/session_get", session_uid="s1").get("session"))["events"] == 2


def test_what_waits_for_one_server_is_not_sent_to_another(machine, ana, file, silent_server, sources_of, wait_until):
    machine.use(url_of(silent_server), "unanswered")
    machine.run("hook", stdin=event("Stop", file))
    machine.use(ana.url, ana.token)
    other = write(file.with_name("s2.jsonl"), line("user", "Hi", session="s2"))
    machine.run("hook", stdin=event("Stop", other, session_id="s2"))
    wait_until(lambda: sources_of("s2"))
    assert sources_of("s1") == {}


def test_a_refused_capture_is_shown_when_the_next_session_starts(machine, api, file, wait_until):
    caller = api(roles=("read",))
    machine.use(caller.url, caller.token)
    machine.run("hook", stdin=event("Stop", file))
    wait_until(lambda: not machine.uploaders())
    assert (
        "forbidden_scope" in json.loads(machine.run("hook", stdin=event("SessionStart", file)).stdout)["systemMessage"]
    )


def test_a_folder_that_opted_out_is_neither_captured_nor_briefed(machine, file, sources_of, wait_until):
    write(machine.home / ".backstory.toml", "capture = false")
    write(file, line("user", "Private", cwd=str(machine.home)))
    for name in ("SessionStart", "SessionEnd"):
        assert machine.run("hook", stdin=event(name, file, cwd=machine.home)).stdout == ""
    wait_until(lambda: not machine.uploaders())
    assert sources_of() == {}


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["--nonsense"], '{"session_id": "s1"}'),
        (["--server", "/no/such/file"], '{"session_id": "s1"}'),
        ([], ""),
        ([], "[1"),
        ([], "[]"),
        ([], '{"session_id": "s1", "transcript_path": 7}'),
    ],
)
def test_bad_input_is_logged_and_never_fails_the_agent(machine, arguments, stdin):
    result = machine.run("hook", *arguments, stdin=stdin)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.startswith("backstory hook: ")
    assert (machine.state / "capture/hooks.log").read_text()
    assert machine.uploaders() == []


def test_a_stdin_that_never_closes_does_not_hold_the_agent_up(machine):
    with subprocess.Popen([BACKSTORY, "hook"], env=machine.env, stdin=subprocess.PIPE) as process:
        assert process.wait(10) == 0


def test_a_hook_imports_nothing_heavy_and_is_listed_in_the_help(machine, file):
    command = [sys.executable, "-X", "importtime", "-m", "backstory", "hook"]
    stdin = json.dumps(event("SessionStart", str(file)))
    imports = subprocess.run(command, env=machine.env, input=stdin, capture_output=True, text=True).stderr
    modules = {entry.rpartition("|")[2].strip() for entry in imports.splitlines()}
    assert "backstory.hooks.brief" in modules
    assert not modules & {"click", "httpx", "rich", "backstory.transcripts"}
    assert "uploader" in machine.run("hook", "--help").stdout


def test_an_event_waits_redacted_and_is_dropped_if_its_session_was_erased(
    machine, api, file, silent_server, wait_until
):
    def waiting():
        return "".join(each.read_text() for each in machine.state.glob("capture/queue-*/*.json"))

    write(machine.state / "stack.json", {"url": url_of(silent_server), "token": "unanswered", "settings": {}})
    payload = {"session_id": "s1", "episodes": [{"content": "Use DB_PASSWORD=fake-Zq81x"}]}
    machine.run("hook", stdin={"event": "SessionEnd", "payload": payload})
    assert "DB_PASSWORD" in waiting() and "Zq81x" not in waiting()
    caller = api()
    caller.ingest("s1", ["Hi"], "api")
    caller.job("DELETE", "/v2/sessions/s1")
    write(machine.state / "stack.json", {"url": caller.url, "token": caller.token, "settings": {}})
    silent_server.close()
    wait_until(lambda: not machine.uploaders())
    assert waiting() == ""


def test_the_transcript_says_which_session_has_ended(machine, ana, file, wait_until):
    machine.run("hook", stdin=event("SessionEnd", file, session_id="another spelling"))
    wait_until(lambda: "herons" in ana.post("/v2/brief", project_id=PROJECT).json()["text"])
