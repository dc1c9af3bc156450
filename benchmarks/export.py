"""Times both kinds of export, and importing one, at a usual size and at ten times that."""

import random
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import report, scratch_stack, sentence
from tests.support.caller import Caller
from tests.support.installation import BACKSTORY
from tests.support.stack import Stack

SESSIONS, RECORDS_EACH, MEMORIES = 100, 50, 1000


def fill(caller: Caller, scale: int) -> None:
    rng = random.Random(scale)
    for number in range(SESSIONS * scale):
        caller.ingest(f"s{number}", [sentence(rng, 30) for _ in range(RECORDS_EACH)])
    for number in range(MEMORIES * scale // 100):
        episodes = [{"content": sentence(rng, 12)} for _ in range(100)]
        caller.job("POST", "/v2/sessions/flush", session_id=f"s{number}", project_id="api", episodes=episodes)


def run(caller: Caller, home: str, *args: str) -> tuple[float, float]:
    """Seconds, and the most megabytes that the command held."""
    caller.wait_for_queue("ingest", timeout=600)
    env = {"BACKSTORY_URL": caller.url, "BACKSTORY_TOKEN": caller.token, "BACKSTORY_HOME": home, "HOME": home}
    started, most = time.perf_counter(), 0
    with Path(home, "output").open("w") as output:
        command = psutil.Popen([BACKSTORY, *args], env=env, stdout=output, stderr=output)
        while command.poll() is None:
            most = max(most, command.memory_info().rss)
            time.sleep(0.02)
    assert command.returncode == 0, Path(home, "output").read_text()
    return time.perf_counter() - started, most / 1e6


def measure(stack: Stack, scale: int) -> dict[str, tuple[float, float]]:
    source, empty = stack.api(corpus=f"times-{scale}"), stack.api(corpus=f"times-{scale}-empty")
    for caller in (source, empty):
        caller.pause_embedding()
    fill(source, scale)
    with tempfile.TemporaryDirectory() as home:
        return {
            "export": run(source, home, "export", f"{home}/markdown"),
            "export again": run(source, home, "export", f"{home}/markdown"),
            "export --sessions": run(source, home, "export", "--sessions", f"{home}/all"),
            "import into the same server": run(source, home, "import", f"{home}/all"),
            "import into an empty one": run(empty, home, "import", f"{home}/all"),
        }


if __name__ == "__main__":
    with scratch_stack() as running:
        usual, tenfold = measure(running, 1), measure(running, 10)
    for name, (seconds, megabytes) in usual.items():
        report(f"{name}, usual", seconds, "s")
        report(f"{name}, tenfold: times as long", tenfold[name][0] / seconds, at_most=10)
        report(f"{name}, tenfold: memory (usual {megabytes:.0f})", tenfold[name][1], "MB", at_most=megabytes * 1.25)
