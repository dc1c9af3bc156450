import json
import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from workers.supervisor import is_alive

PRELUDE = """
import signal, sys, time
from pathlib import Path
from workers import supervisor as module
from workers.supervisor import Child, Supervisor
folder = Path(sys.argv[1])
supervisor = Supervisor(print, grace_secs=1, folder=folder)
"""


@pytest.fixture
def supervise(tmp_path):
    """Runs a script in a process of its own, since a supervisor takes over the signals."""
    started = []

    def run(script):
        command = [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(script), tmp_path]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def test_a_child_that_ignores_sigterm_is_killed_before_its_server_stops(supervise, tmp_path, wait_until):
    process = supervise("""
        def stubborn():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            (folder / "stubborn").write_text(str(module.os.getpid()))
            time.sleep(60)

        def server():
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            try:
                (folder / "server").touch()
                time.sleep(60)
            finally:
                print("client alive:", module.psutil.pid_exists(int((folder / "stubborn").read_text())))

        with supervisor.running():
            supervisor.start(Child("server", server, is_server=True))
            supervisor.start(Child("stubborn", stubborn))
            supervisor.watch()
    """)
    wait_until(lambda: (tmp_path / "stubborn").exists() and (tmp_path / "server").exists())
    wait_until((tmp_path / "stubborn").read_text)

    process.terminate()

    assert process.wait(10) == 0
    assert (tmp_path / "server.log").read_text() == "client alive: False\n"


def test_a_child_that_fails_at_start_shows_its_log(supervise):
    output, _ = supervise("""
        def broken():
            print("no room on the disk")
            sys.exit(3)

        with supervisor.running():
            supervisor.start(Child("broken", broken))
            supervisor.wait_until(lambda: False, "It")
    """).communicate(timeout=10)

    assert "broken exited with status 3 while starting" in output
    assert "no room on the disk" in output


def test_survivors_are_cleared_but_a_reused_pid_is_left_alone(supervise, tmp_path):
    survivor, stranger = supervise("time.sleep(60)"), supervise("time.sleep(60)")
    recorded = {
        "api": {"pid": survivor.pid, "started": psutil.Process(survivor.pid).create_time()},
        "beat": {"pid": stranger.pid, "started": psutil.Process(stranger.pid).create_time() - 3600},
    }
    (tmp_path / "processes.json").write_text(json.dumps(recorded))

    assert supervise("with supervisor.running(): pass").wait(10) == 0

    assert survivor.poll() == -signal.SIGKILL
    assert stranger.poll() is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a child when its parent ends")
def test_children_end_with_a_killed_supervisor(supervise, wait_until):
    process = supervise("""
        with supervisor.running():
            supervisor.start(Child("sleeper", lambda: time.sleep(60)))
            supervisor.watch()
    """)
    (child,) = wait_until(psutil.Process(process.pid).children)

    os.kill(process.pid, signal.SIGKILL)

    wait_until(lambda: not is_alive(child), timeout=5)


def test_a_long_log_is_rotated(supervise, tmp_path, wait_until):
    supervise("""
        module.MAX_LOG_BYTES = 100
        with supervisor.running():
            supervisor.start(Child("talker", lambda: (print("x" * 200, end=""), time.sleep(60))))
            supervisor.watch()
    """)

    wait_until(lambda: (tmp_path / "talker.log.1").exists() and (tmp_path / "talker.log").stat().st_size == 0)
    assert (tmp_path / "talker.log.1").read_text() == "x" * 200
