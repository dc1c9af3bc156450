"""The stack as it runs on a Mac, where every role is a fresh interpreter."""

import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.installation import family
from workers.supervisor import is_alive

LIKE_A_MAC = Path(__file__).parents[1] / "support" / "like_a_mac.py"


@pytest.mark.timeout(400)
def test_a_spawned_stack_imports_searches_and_flushes(new_stack, wait_until):
    stack, notes = new_stack, new_stack.folder / "forks"
    shutil.copy(LIKE_A_MAC, stack.user_home / "sitecustomize.py")
    like_a_mac = {"PYTHONPATH": stack.user_home, "FORK_NOTES": notes}
    transcript = stack.user_home / "herons.jsonl"
    transcript.write_text(json.dumps({"role": "user", "content": "We moved the heron queue to Postgres."}) + "\n")
    stack.start(env=like_a_mac)
    caller = stack.api(corpus="local", principal=os.environ.get("USER") or "owner")

    assert stack.run("import", transcript).returncode == 0
    caller.settle()
    found = caller.search("where did the queue move")
    assert (found["mode"], found["results"][0]["preview"]) == ("hybrid", "We moved the heron queue to Postgres.")

    # A pool replaces a process that dies, and the new one can work.
    for process in psutil.Process(stack.pid("worker-flush")).children():
        if "--billiard-fork" in process.cmdline():
            process.send_signal(signal.SIGKILL)
    wait_until(lambda: "SIGKILL" in stack.logs())
    flushed = caller.job(
        "POST", "/v2/sessions/flush", session_id="s1", project_id="api", episodes=[{"content": "Egrets wade."}]
    )
    assert len(flushed["stored"]) == 1
    assert "backstory_request_duration_seconds_count" in caller.http.get("/metrics").text

    forks = [json.loads(line) for line in notes.read_text().splitlines()]
    assert not any("onnxruntime" in fork["loaded"] for fork in forks)
    # Our own forks go straight on to another program. gunicorn's don't, so its master must be bare.
    lasting = [fork for fork in forks if fork["by"] != "workers.processes"]
    assert {(fork["by"], *fork["loaded"], fork["threads"]) for fork in lasting} == {("gunicorn.arbiter", 1)}

    # Nothing ends a Mac's processes with their parent, so the next start has to.
    survivors = family(stack.process)
    stack.process.kill()
    stack.process.wait()
    try:
        stack.start(env=like_a_mac)
        assert not any(map(is_alive, survivors))
    finally:
        for process in filter(is_alive, survivors):
            process.kill()

    processes = family(stack.process)
    assert stack.stop() == 0
    wait_until(lambda: not any(map(is_alive, processes)))
    assert "FileNotFoundError" not in stack.logs()
