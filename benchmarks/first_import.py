"""A first import of whole projects' histories into a new home: its time, where that goes, and the disk that it takes.

    python -m benchmarks.first_import FOLDER... [--beside CHECKOUT] [--home DIR]

Each folder holds one project's transcripts. `--beside` measures another checkout of Backstory first, in the same way.
Processor time is the steadier figure on a machine that has other work.
"""

import argparse
import contextlib
import json
import resource
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.harness import report
from benchmarks.searching.stacks import stack_at
from tests.support.stack import Stack

SECONDS_ALLOWED = 3600
POLL_SECONDS = 0.25
_UNCHUNKED = "SELECT 1 FROM batches WHERE NOT chunked LIMIT 1"
_TABLES = """
SELECT relname, pg_total_relation_size(relid) / 1e6 FROM pg_stat_user_tables ORDER BY 2 DESC LIMIT 3
"""


def processor_seconds(stack: Stack) -> Counter[str]:
    """By part of the stack. `import` stands for this process's finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = Counter({"import": children.ru_utime + children.ru_stime})
    for name, part in json.loads((stack.home / "logs" / "processes.json").read_bytes()).items():
        for process in [top := psutil.Process(part["pid"]), *top.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds[name] += sum(process.cpu_times()[:4])
    return seconds


def megabytes(*folders: Path) -> float:
    return sum(file.stat().st_size for folder in folders for file in folder.rglob("*") if file.is_file()) / 1e6


def measure(stack: Stack, folders: list[Path]) -> dict[str, float]:
    api = stack.api(roles=("read", "write"))  # which any release knows
    before, started = processor_seconds(stack), time.perf_counter()
    for folder in folders:
        command = ("import", "--project", folder.name, folder.resolve())
        stack.run(*command, token=api.token, timeout=SECONDS_ALLOWED).check_returncode()
    while stack.sql(_UNCHUNKED):
        time.sleep(POLL_SECONDS)
    findable = time.perf_counter() - started
    while api.get("/v2/status").json()["pending"]:
        time.sleep(POLL_SECONDS)
    seconds, spent = time.perf_counter() - started, processor_seconds(stack) - before
    home = megabytes(stack.home) - megabytes(stack.home / "programs")
    figures = {"Until nothing is pending, s": seconds, "Processor time, s": spent.total(), "The home, MB": home}
    report("Until every word can be found", megabytes(*folders) / findable, "MB/s", at_least=15)
    for name, figure in figures.items():
        report(name, figure)
    print("    Processor:", ", ".join(f"{name} {each:.1f}" for name, each in spent.most_common() if each > 0.3))
    sizes = [
        *stack.sql(_TABLES),
        ("WAL", megabytes(*stack.home.glob("*/pg_wal"))),
        ("archive", megabytes(stack.objects)),
    ]
    print("    Disk:", ", ".join(f"{name} {size:.0f}" for name, size in sizes))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--home", type=Path, help="a new folder, in which this checkout's home is kept afterwards")
    options = parser.parse_args()
    theirs = {}
    if options.beside:
        with stack_at(None, env={"PYTHONPATH": str(options.beside.absolute())}) as stack:
            theirs = measure(stack, options.folders)
    with stack_at(options.home) as stack:
        ours = measure(stack, options.folders)
    for name, figure in theirs.items():
        report(f"{name.partition(',')[0]}, as a share of the other's", ours[name] / figure)


if __name__ == "__main__":
    main()
