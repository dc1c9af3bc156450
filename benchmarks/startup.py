"""Seconds from `backstory up` to ready, cold and warm, and the idle stack's memory.

    python benchmarks/startup.py [--runs N] [--empty-caches]

Targets: a warm start in at most 6 seconds, and under 800 MB (PSS, so Linux only). Prints one JSON line.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

TARGET_WARM_SECONDS = 6
TARGET_MEGABYTES = 800


@contextmanager
def running_stack(home: Path, environment: dict[str, str]) -> Iterator[tuple[psutil.Process, float]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [str(Path(sys.executable).with_name("backstory")), "up", "--home", str(home), "--port", str(port)]
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as up:
        try:
            assert up.stdout
            if not up.stdout.readline().startswith("Backstory is ready"):
                sys.exit("The stack didn't start.")
            yield psutil.Process(up.pid), time.perf_counter() - started
        finally:
            up.terminate()


def use_every_model(home: Path) -> None:
    """Memory is measured once the embedding pool has loaded its model too."""
    stack = json.loads((home / "stack.json").read_bytes())
    event = {"sequence": 1, "byte_start": 0, "byte_end": 1, "record": {"kind": "user_text", "text": "Hello, memory."}}
    batch = {"batch_id": "b", "session_uid": "s", "source_generation": "g", "events": [event]}
    with httpx.Client(base_url=stack["url"], headers={"Authorization": f"Bearer {stack['token']}"}) as api:
        answer = api.post("/v2/sessions/ingest", json={"schema_version": "2.0", "access_domain": "local", **batch})
        assert answer.json()["state"] == "committed", answer.text
        while api.get("/v2/status").json()["pending"]:
            time.sleep(0.1)
    time.sleep(5)  # every pool has then swept its queue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="warm starts")
    parser.add_argument("--empty-caches", action="store_true", help="download the servers and the model afresh")
    options = parser.parse_args()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BACKSTORY_")}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        scratch, home = Path(folder), Path(folder) / "home"
        scratch.chmod(0o711)
        if options.empty_caches:
            environment |= {"HF_HOME": str(scratch / "models"), "RATTLER_CACHE_DIR": str(scratch / "packages")}
        with running_stack(home, environment) as (_, cold):
            pass
        warm = []
        for run in range(options.runs):
            with running_stack(home, environment) as (up, seconds):
                warm.append(seconds)
                if run == options.runs - 1:
                    use_every_model(home)
                    pss = sum(process.memory_full_info().pss for process in (up, *up.children(recursive=True)))
    median, megabytes = statistics.median(warm), pss / 1e6
    figures = {"cold_seconds": cold, "warm_seconds": median, "slowest_warm_seconds": max(warm), "megabytes": megabytes}
    met = median <= TARGET_WARM_SECONDS and megabytes < TARGET_MEGABYTES
    print(json.dumps({name: round(value, 2) for name, value in figures.items()} | {"targets_met": met}))


if __name__ == "__main__":
    main()
