"""Hooks and import against their targets, as whole processes on a scratch stack.

    python -m benchmarks.capture [--megabytes 1000]

The transcripts are made up in Claude Code's shape, from the standard library's source. As in real ones, tool output
is most of the content, and about a third of the bytes is content at all.
"""

import argparse
import itertools
import json
import os
import random
import socket
import subprocess
import sysconfig
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.harness import milliseconds, percentile, report, scratch_stack
from tests.support.installation import BACKSTORY
from tests.support.stack import Stack
from tests.support.transcripts import line, tool_use, write

HOOK_RUNS = 40
SETTLE_SECONDS = 600
SMALL_FILES = 1000
TOOL_CALLS_A_TURN = 8
PROJECT = "/nowhere/shop"
SOURCE = "".join(file.read_text("utf-8") for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


def turns(session: str) -> Iterator[list[dict[str, Any]]]:
    chance = random.Random(session)

    def text(mean_chars: int) -> str:
        start = chance.randrange(len(SOURCE))
        return SOURCE[start : start + 20 + int(chance.expovariate(1 / mean_chars))]

    usage = {f"{kind}_tokens": 1234 for kind in ("input", "output", "cache_creation_input", "cache_read_input")}
    fields = {"session": session, "version": "2.1.0", "gitBranch": "main", "userType": "external", "usage": usage}
    while True:
        turn = [line("user", text(200), **fields)]
        for _ in range(TOOL_CALLS_A_TURN):
            output = text(2000)
            call, result = tool_use("Bash", {"command": text(500)}, output, uuid.uuid4().hex, **fields)
            turn += [call, result | {"toolUseResult": {"stdout": output, "original": text(1500)}}]
        yield [*turn, line("assistant", text(600), **fields)]


def write_session(file: Path, megabytes: float) -> Path:
    write(file)
    session = turns(file.stem)
    while file.stat().st_size < megabytes * 1e6:
        write(file, *next(session), mode="a")
    return file


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float
    cpu_seconds: float


def children_cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def timed_import(stack: Stack, *arguments: object) -> Cost:
    started, peak, cpu_before = time.perf_counter(), 0, children_cpu_seconds()
    command = [BACKSTORY, "import", *map(str, arguments)]
    with psutil.Popen(command, env=stack.environment(), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    assert process.returncode == 0
    return Cost(time.perf_counter() - started, peak / 1e6, children_cpu_seconds() - cpu_before)


def measure_hooks(stack: Stack) -> None:
    file, session = stack.folder / "live.jsonl", turns("live")

    def hook(name: str, env: dict[str, str] | None = None) -> str:
        uid = "next" if name == "SessionStart" else "live"  # A session's brief leaves that session out.
        payload = {"hook_event_name": name, "session_id": uid, "transcript_path": str(file), "cwd": PROJECT}
        return str(stack.run("hook", input=json.dumps(payload), env=env).stdout)

    # The file grows before each hook, so these are timed beside a busy uploader and busy workers.
    times = []
    for turn in itertools.islice(session, HOOK_RUNS):
        write(file, turn[0], turn[-1], mode="a")
        times += milliseconds(hook, ["Stop"])
    report("capture hook, p95", percentile(times, 95), "ms", at_most=100)
    hook("SessionEnd")
    stack.wait_for(stack.process, lambda: "additionalContext" in hook("SessionStart"))
    stack.api().settle(SETTLE_SECONDS)
    times = milliseconds(hook, ["SessionStart"] * HOOK_RUNS)
    report("start hook with a brief, p95", percentile(times, 95), "ms", at_most=300)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"BACKSTORY_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "BACKSTORY_TOKEN": "unanswered"}
        times = milliseconds(lambda name: hook(name, env), ["SessionStart"] * 2)
    report("start hook when the server never answers", max(times), "ms", at_most=1000)


def measure_small_files(stack: Stack) -> None:
    folder = stack.folder / "small"
    for number in range(SMALL_FILES):
        write(folder / f"{number}.jsonl", line("user", "Run the tests", session=f"small-{number}"))
    report(f"import of {SMALL_FILES:,} small files", timed_import(stack, folder).seconds, "s")
    report(f"import of {SMALL_FILES:,} unchanged files", timed_import(stack, folder).seconds, "s", at_most=2)
    stack.api().settle(SETTLE_SECONDS)


def measure_large_file(stack: Stack, megabytes: float) -> None:
    file = write_session(stack.folder / "large.jsonl", megabytes)
    seconds, peak, cpu_seconds = timed_import(stack, file)
    # On few cores the first figure is mostly the server's, whose workers index the session as it arrives.
    report(f"reading and sending {megabytes:g} MB, by the clock", megabytes / seconds, "MB/s", at_least=20)
    report("the same, by the importer's own processor time", megabytes / cpu_seconds, "MB/s", at_least=20)
    report("peak memory of that import", peak, "MB", at_most=200)
    write(file, *next(turns("large")), mode="a")
    report("import of one more turn of that file", timed_import(stack, file).seconds, "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=100, help="size of the large transcript")
    options = parser.parse_args()
    with scratch_stack() as stack:
        # An installed package has its bytecode, whatever this shell says about writing it.
        stack.env = {"PYTHONDONTWRITEBYTECODE": None}
        stack.run("import", "--sample")
        measure_hooks(stack)
        measure_small_files(stack)
        measure_large_file(stack, options.megabytes)


if __name__ == "__main__":
    main()
