import contextlib
import json
import os
import pty
import re
import signal
import socket
import sqlite3
import stat
import subprocess

import httpx
import psutil
import pytest

from tests.support.installation import BACKSTORY, answers, family, kill_tree
from tests.support.stack import Stack
from workers.embedded.ports import Port
from workers.supervisor import Child, StartError, is_alive


def previews(caller, query):
    return [result["preview"] for result in caller.search(query)["results"]]


def assert_one_line_naming(result, name):
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert name in result.stderr


@pytest.fixture(scope="module")
def awkward_stack():
    """Started from a repository that has its own Celery tasks, with a home that no socket's path could hold."""
    with contextlib.closing(Stack()) as stack:
        stack.home = stack.folder / ("a long, 100% awkward näme " * 4).strip()
        stack.token_file = stack.home / "tokens.json"
        repository = stack.user_home
        (repository / "service").mkdir()
        for name in ("tasks.py", "service/__init__.py", "celeryconfig.py", "gunicorn.conf.py", "flowerconfig.py"):
            (repository / name).write_text("raise SystemExit('the working folder was imported')")
        stack.env = {"CELERY_BROKER_URL": "memory://", "CELERY_CONFIG_MODULE": "their_own_settings"}
        yield stack.start(cwd=repository)


@pytest.fixture
def running(awkward_stack):
    return awkward_stack if awkward_stack.process.poll() is None else awkward_stack.start()


def test_local_commands_need_no_settings(stack):
    recorded = json.loads((stack.home / "stack.json").read_text())
    caller = stack.api()
    grant = caller.http.get("/v2/whoami", headers={"Authorization": f"Bearer {recorded['token']}"}).json()

    assert (grant["corpus"], grant["projects"]) == ("local", ["*"])
    assert set(grant["roles"]) == {"read", "write", "approve", "admin", "delegate"}
    assert stack.run("migrate").stdout == "The schema is up to date.\n"
    assert stack.run("migrate", env={"BACKSTORY_CATALOG": stack.home / "postgres"}).returncode == 0


def test_only_the_api_listens_and_the_files_are_private(stack):
    listening = {
        connection.laddr
        for process in family(stack.process)
        if is_alive(process)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }

    assert listening == {("127.0.0.1", stack.port)}
    for name in ("stack.json", "tokens.json", "objects", "exports", "logs", "postgres", "run/postgres", "run/redis"):
        assert stat.S_IMODE((stack.home / name).stat().st_mode) & 0o077 == 0, name
    assert stack.sql("SELECT current_setting('fsync'), current_setting('synchronous_commit')") == [("on", "on")]


def test_no_output_holds_a_token_or_a_link_that_signs_in(stack):
    output = stack.process.log.read_text() + stack.logs()

    assert json.loads((stack.home / "stack.json").read_text())["token"] not in output
    assert "#code=" not in output
    assert "backstory open" in output


def test_a_second_up_says_so_and_disturbs_nothing(stack):
    assert_one_line_naming(stack.run("up"), f"already running in {stack.home}, at {stack.url}")
    assert answers(f"{stack.url}/healthz").status_code == 200


def test_children_that_die_are_restarted(running, wait_until):
    caller = running.api()
    names = ("postgres", "redis", "api", "worker-ingest", "beat")
    before = {name: running.pid(name) for name in names}

    for pid in before.values():
        os.kill(pid, signal.SIGKILL)

    wait_until(lambda: all(running.pid(name) not in (None, before[name]) for name in names))
    wait_until(lambda: getattr(answers(f"{running.url}/healthz"), "status_code", None) == 200)
    wait_until(lambda: caller.ingest("restarts", ["The heron came back."])["state"] == "committed")
    wait_until(lambda: previews(caller, '"heron"') == ["The heron came back."])
    assert "postgres was ended by signal 9, and is being restarted" in running.process.log.read_text()


@pytest.mark.parametrize("victims", ["up alone", "every process"])
def test_up_recovers_from_kill_9(running, wait_until, corpus, victims):
    caller = running.api(corpus=corpus)
    token = json.loads((running.home / "stack.json").read_text())["token"]
    assert caller.ingest("s1", ["Accepted just before the crash."])["state"] == "committed"
    processes = family(running.process)

    if victims == "up alone":
        running.process.kill()
        running.process.wait()
    else:
        kill_tree(running.process)
    running.start()

    since_the_start = "coalesce(finished_at, lease_until) > pg_postmaster_start_time()"
    assert running.sql(f"SELECT count(DISTINCT queue) FROM jobs WHERE {since_the_start}") == [(5,)]
    assert not any(map(is_alive, processes))
    wait_until(lambda: previews(caller, "crash") == ["Accepted just before the crash."])
    assert json.loads((running.home / "stack.json").read_text())["token"] == token


def test_uninstall_deletes_nothing_while_the_stack_runs(running):
    assert "still running" in running.run("uninstall", "--delete-data").stderr
    assert running.token_file.exists()


def test_sigterm_leaves_nothing_behind(running):
    processes = family(running.process)
    sockets = (running.home / "run").resolve()

    assert running.stop() == 0

    assert not any(map(is_alive, processes))
    assert not sockets.exists()
    assert (running.home / "logs" / "postgres.log").read_text().rstrip().endswith("database system is shut down")
    assert_one_line_naming(running.run("worker"), "BACKSTORY_CATALOG")


def test_whoever_takes_a_stopped_stacks_port_gets_no_token(running):
    running.stop()
    start = {"hook_event_name": "SessionStart", "session_id": "s1", "cwd": str(running.folder), "source": "startup"}
    with socket.create_server(("127.0.0.1", running.port)) as stranger:
        stranger.setblocking(False)
        assert_one_line_naming(running.run("status"), "is stopped. Run `backstory up`")
        assert running.run("hook", "claude", input=json.dumps(start)).returncode == 0
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_uninstall_deletes_a_stopped_stacks_home(awkward_stack):
    """This comes last of the tests that share that stack, so that it need not be set up again."""
    awkward_stack.stop()
    assert awkward_stack.run("uninstall", "--delete-data").stderr == ""
    assert not awkward_stack.home.exists()


def test_up_on_named_servers_installs_nothing_and_records_no_credential(deployment, new_stack):
    provider = {
        "CORPUS": "local",
        "PROJECTS": '["*"]',
        "GENERATION": "g1",
        "MODEL": "m",
        "DIMENSION": 3,
        "URL": f"{deployment.url}/embeddings",
        "TOKEN": "fake-provider-key",
    }
    new_stack.start(
        env={"AGENTIHOOKS_SESSION_CATALOG": deployment.new_database(vector=False)}
        | {"BACKSTORY_BROKER": deployment.broker_url}
        | {f"BACKSTORY_EMBED_{name}": value for name, value in provider.items()}
    )

    assert not (new_stack.home / "programs").exists()
    assert "fake-provider-key" not in (new_stack.home / "stack.json").read_text()
    assert new_stack.run("migrate").returncode == 0
    assert_one_line_naming(new_stack.run("worker"), "BACKSTORY_EMBED_TOKEN")


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"BACKSTORY_PROT": "1"}, "did you mean BACKSTORY_PORT"),
        ({"AGENTIHOOKS_SESSION_PORT": "http"}, "AGENTIHOOKS_SESSION_PORT"),
        ({"BACKSTORY_EMBED_MODEL": "m"}, "BACKSTORY_EMBED_URL"),
        ({"BACKSTORY_CATALOG": "old.db"}, "is a SQLite file"),
        ({"BACKSTORY_CATALOG": "."}, "neither empty nor a Postgres folder"),
    ],
)
def test_bad_settings_stop_up_with_one_line(new_stack, env, named):
    with contextlib.closing(sqlite3.connect(new_stack.user_home / "old.db")) as database:
        database.execute("CREATE TABLE sessions (uid)")

    assert_one_line_naming(new_stack.run("up", "--port", new_stack.port, env=env), named)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs Postgres as another user")
def test_root_is_told_which_folder_shuts_postgres_out(new_stack):
    new_stack.folder.chmod(0o700)

    assert_one_line_naming(new_stack.run("up", "--port", new_stack.port), f"can't enter {new_stack.folder}.")


def test_a_taken_port_is_named(new_stack):
    with socket.create_server(("127.0.0.1", new_stack.port)):
        assert_one_line_naming(new_stack.run("up", "--port", new_stack.port), f"127.0.0.1:{new_stack.port}")


def test_a_port_that_is_taken_while_up_starts_is_named(deployment, new_stack, wait_until):
    servers = {"BACKSTORY_CATALOG": deployment.catalog_url, "BACKSTORY_BROKER": deployment.broker_url}
    up = new_stack.spawn([BACKSTORY, "up", "--port", new_stack.port], servers)
    wait_until((new_stack.home / "logs").exists, interval=0.002)
    with socket.create_server(("127.0.0.1", new_stack.port)):
        assert up.wait(60) == 1
    assert f"Can't listen on 127.0.0.1:{new_stack.port}" in up.log.read_text()
    assert "ready" not in up.log.read_text().replace("already", "")


def test_a_stranger_that_answers_as_we_do_is_not_taken_for_our_api(stack):
    port = Port("127.0.0.1", stack.port, "--port")

    assert port.is_served_by(Child("api", print, pid=stack.pid("api")), "/healthz")
    with pytest.raises(StartError, match=f"{stack.port} .another process"):
        port.is_served_by(Child("api", print, pid=stack.pid("beat")), "/healthz")


def test_on_a_terminal_up_prints_a_link_that_works_once(deployment, new_stack):
    servers = {"BACKSTORY_CATALOG": deployment.catalog_url, "BACKSTORY_BROKER": deployment.broker_url}
    screen, terminal = pty.openpty()
    command = [BACKSTORY, "up", "--port", str(new_stack.port)]
    up = subprocess.Popen(command, env=new_stack.environment(servers), stdout=terminal)
    os.close(terminal)
    try:
        with os.fdopen(screen) as lines:
            code = next(found[1] for line in lines if (found := re.search(r"Console: \S+#code=(\S+)", line)))
        with httpx.Client(base_url=new_stack.url, headers={"Authorization": f"Bearer {code}"}, trust_env=False) as page:
            assert [page.post("/v2/console/sign-in").status_code for _ in range(2)] == [200, 401]
    finally:
        up.terminate()
        up.wait(30)


def test_up_is_not_ready_while_a_pool_does_no_work(deployment, new_stack):
    new_stack.env = {"BACKSTORY_CATALOG": deployment.catalog_url, "BACKSTORY_BROKER": deployment.broker_url}
    assert new_stack.run("migrate").returncode == 0
    deployment.sql("ALTER TABLE jobs ADD CHECK (queue <> 'ingest' OR state = 'queued')")

    up = new_stack.run("up", "--port", new_stack.port, env={"BACKSTORY_DEADLINE_FACTOR": 0.02})

    assert (up.returncode, up.stdout) == (1, "")
    assert "worker-ingest finished no job in 2.4 seconds. The end of" in up.stderr


def test_up_names_a_redis_that_does_not_answer(deployment, new_stack):
    env = {"BACKSTORY_CATALOG": deployment.catalog_url, "BACKSTORY_BROKER": f"redis+socket://{new_stack.folder}/none"}
    env["BACKSTORY_DEADLINE_FACTOR"] = 0.01

    assert_one_line_naming(new_stack.run("up", "--port", new_stack.port, env=env), "BROKER: Redis is not answering")
