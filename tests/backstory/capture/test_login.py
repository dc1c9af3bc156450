import json
import socket
import subprocess
import sys

import pytest

from tests.support.transcripts import line, write


def stop_of(folder, session):
    file = write(folder / f"{session}.jsonl", line("user", "Hi", session=session))
    return {"hook_event_name": "Stop", "session_id": session, "transcript_path": str(file)}


def has(caller, session):
    return caller.sessions("tools/session_get", session_uid=session).get("session")


def test_commands_hooks_and_the_client_follow_a_login_until_the_logout(machine, api, tmp_path, wait_until):
    ana, local = api(), api("local")
    write(machine.state / "stack.json", {"url": local.url, "token": local.token, "settings": {}})
    result = machine.run("login", f"{ana.url}/#/search", stdin=f"{ana.token}\r\n")
    assert f"Logged in to {ana.url} as ana" in result.stdout and ana.token not in result.stdout + result.stderr
    assert (machine.state / "login.json").stat().st_mode & 0o777 == 0o600

    assert "ana in" in machine.run("status").stdout
    program = "import backstory; print(backstory.Client().whoami()['principal'])"
    assert subprocess.check_output([sys.executable, "-c", program], env=machine.env) == b"ana\n"
    machine.run("hook", stdin=stop_of(tmp_path, "s1"))
    assert wait_until(lambda: has(ana, "s1"))["owner"] == "ana"

    assert "Logged out" in machine.run("logout").stdout
    assert "local in" in machine.run("status").stdout
    assert "not logged in" in machine.run("logout").stdout


@pytest.mark.parametrize(("token", "complaint"), [("wrong", "does not know this token"), ("", "No token")])
def test_a_login_that_fails_leaves_the_last_one_standing(machine, api, token, complaint):
    ana = api()
    machine.run("login", ana.url.removeprefix("http://"), "--token", ana.token)
    result = machine.run("login", ana.url, "--token", token)
    assert (result.returncode, complaint in result.stderr) == (1, True)
    assert "ana in" in machine.run("status").stdout


def test_the_environment_comes_first_and_never_gets_the_logins_token(machine, api):
    ana = api()
    machine.env["BACKSTORY_URL"] = ana.url.replace("127.0.0.1", "localhost")
    assert "BACKSTORY_URL is set" in machine.run("login", ana.url, "--token", ana.token).stderr
    assert "needs a token" in machine.run("status").stderr


def test_a_damaged_login_is_named_and_not_passed_over(machine):
    write(machine.state / "stack.json", {"url": "http://127.0.0.1:1", "token": "local", "settings": {}})
    write(machine.state / "login.json", {"url": 3})
    assert "backstory logout" in machine.run("status").stderr
    assert machine.run("logout").returncode == 0


def test_what_waited_for_the_local_stack_is_not_sent_to_the_team(machine, api, tmp_path, wait_until):
    ana = api()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        write(machine.state / "stack.json", {"url": url, "token": "unanswered", "settings": {}})
        machine.run("hook", stdin=stop_of(tmp_path, "mine"))
        with silent.accept()[0]:
            machine.run("login", ana.url, "--token", ana.token)
    machine.run("hook", stdin=stop_of(tmp_path, "ours"))
    wait_until(lambda: has(ana, "ours") and not machine.uploaders())
    assert not has(ana, "mine")
    assert len(list(machine.state.glob("capture/queue-local/*.json"))) == 1


def test_an_agent_that_the_first_release_connected_keeps_its_server_until_a_login(machine, api, tmp_path, wait_until):
    ana, ben = api(), api("ben")
    server = {"BACKSTORY_URL": ana.url, "BACKSTORY_TOKEN": ana.token}
    file = write(machine.state / "claude-server.json", server)
    command = f"{sys.executable} -P -m backstory hook --home {machine.state} --server {file}"
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command, "timeout": 10}]}]}}
    settings = write(machine.home / ".claude/settings.json", hooks)
    entry = {"type": "stdio", "command": sys.executable, "args": ["-P", "-m", "backstory", "mcp"], "env": server}
    state = write(machine.home / ".claude.json", {"mcpServers": {"backstory": entry}})

    machine.run("connect", "claude")
    assert json.loads(settings.read_text())["hooks"]["Stop"] == hooks["hooks"]["Stop"]
    assert ana.token in state.read_text()
    assert "Claude Code goes on using" in machine.run("login", ben.url, "--token", ben.token).stderr
    subprocess.run(command, shell=True, env=machine.env, input=json.dumps(stop_of(tmp_path, "s1")), text=True)
    assert wait_until(lambda: has(ana, "s1"))["owner"] == "ana"

    assert ana.token not in machine.run("connect", "claude").stdout
    assert not file.exists() and ana.token not in state.read_text() and "--server" not in settings.read_text()
