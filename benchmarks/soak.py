"""Many clients at once, for a long time: no errors, and memory and connections that stay flat.

Each client keeps a connection open, and pauses between requests as an agent does. It erases its old sessions, so that
the data stays about the same size and what grows is a leak.
"""

import contextlib
import itertools
import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click
import httpx
import psutil

from benchmarks.harness import percentile, report, scratch_stack, sentence
from tests.support.caller import Caller
from tests.support.installation import family
from tests.support.stack import Stack

SAMPLES = 20
REQUESTS_PER_SESSION = 40
PROJECTS = 4


class Agent:
    def __init__(self, caller: Caller, number: int) -> None:
        self.caller, self.rng, self.project = caller, random.Random(number), f"project-{number % PROJECTS}"
        self.session, self.events = "", 0

    def steps(self) -> Iterator[Callable[[], Any]]:
        """For ever: a session's life, and then the erasure of the one before it."""
        usual = {self.ingest: 10, self.search: 6, self.recall: 2, self.flush: 1, self.list_sessions: 1, self.mcp: 1}
        for number in itertools.count():
            earlier, self.session, self.events = self.session, f"{self.caller.principal}-{number}", 0
            yield from (self.brief, self.ingest)
            length = self.rng.randint(REQUESTS_PER_SESSION // 2, REQUESTS_PER_SESSION * 3 // 2)
            yield from self.rng.choices(list(usual), list(usual.values()), k=length)
            if earlier:
                yield self.eraser_of(earlier)

    def ingest(self) -> Any:
        self.events += 2
        texts = [sentence(self.rng, 12), sentence(self.rng, 30)]
        return self.caller.ingest(self.session, texts, self.project, start=self.events - 1)

    def search(self) -> Any:
        return self.caller.search(sentence(self.rng, 5), projects=[self.project])

    def list_sessions(self) -> Any:
        return self.caller.sessions("tools/session_list")

    def recall(self) -> Any:
        return self.caller.post("/v2/memories/search", query=sentence(self.rng, 5), project_id=self.project).json()

    def brief(self) -> Any:
        return self.caller.post("/v2/brief", project_id=self.project).json()

    def flush(self) -> Any:
        episodes = [{"content": sentence(self.rng, 14)} for _ in range(3)]
        body = {"session_id": self.session, "project_id": self.project, "derive": True, "episodes": episodes}
        return self.caller.http.post("/v2/sessions/flush", json=body, headers={"Prefer": "wait=10"}).json()

    def mcp(self) -> Any:
        call = {"name": "search_sessions", "arguments": {"query": sentence(self.rng, 5)}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        answer = self.caller.http.post("/mcp", json=body, headers={"Accept": "application/json, text/event-stream"})
        return {"error": answer.text} if answer.json().get("result", {"isError": True}).get("isError") else {}

    def eraser_of(self, session: str) -> Callable[[], Any]:
        def erase() -> Any:
            return self.caller.http.delete(f"/v2/sessions/{session}").json()

        return erase


class Tally:
    def __init__(self) -> None:
        self.milliseconds: list[float] = []
        self.errors: list[str] = []

    def drive(self, agent: Agent, pause: float, stop: threading.Event) -> None:
        for step in agent.steps():
            if stop.wait(agent.rng.uniform(0, 2 * pause)):
                return
            started = time.perf_counter()
            try:
                answer = step()
                error = answer.get("error") if answer.get("state") not in ("queued", "running") else None
            except (httpx.HTTPError, ValueError) as failure:
                error = repr(failure)
            self.milliseconds.append((time.perf_counter() - started) * 1000)
            if error:
                self.errors.append(f"{step.__name__}: {error}")


def gauges(stack: Stack) -> dict[str, float]:
    """Postgres's memory is apart, since its shared buffers fill up by design."""
    found: Counter[str] = Counter()
    for process in family(stack.process):
        with contextlib.suppress(psutil.NoSuchProcess):
            ours = process.name() != "postgres"
            found["MB" if ours else "Postgres MB"] += round(process.memory_full_info().pss / 1e6)
            found.update(threads=ours * process.num_threads(), files=ours * process.num_fds())
    found["connections"] = stack.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")[0][0]
    return {name: found[name] for name in ("MB", "Postgres MB", "connections", "threads", "files")}


def watch(stack: Stack, tally: Tally, seconds: float) -> list[dict[str, float]]:
    admin, started, seen, samples = stack.api(), time.monotonic(), 0, []
    for number in range(1, SAMPLES + 1):
        time.sleep(max(0, started + seconds * number / SAMPLES - time.monotonic()))
        times, seen = tally.milliseconds[seen:], len(tally.milliseconds)
        row = {
            "seconds": time.monotonic() - started,
            "requests": len(times),
            "errors": len(tally.errors),
            **{f"p{which} ms": percentile(times, which) if len(times) > 1 else 0 for which in (50, 99)},
            "pending": admin.get("/v2/status").json().get("pending", -1),
            **gauges(stack),
        }
        if not samples:
            print("".join(f"{name:>12}" for name in row))
        print("".join(f"{value:>12,.0f}" for value in row.values()), flush=True)
        samples.append(row)
    return samples


@click.command(help=__doc__)
@click.option("--seconds", default=600, show_default=True)
@click.option("--clients", default=64, show_default=True)
@click.option("--pause", default=1.0, show_default=True, help="A client's mean pause, in seconds; 0 saturates the API.")
def main(seconds: int, clients: int, pause: float) -> None:
    tally, stop = Tally(), threading.Event()
    with scratch_stack() as stack, ThreadPoolExecutor(clients) as threads:
        agents = [Agent(stack.api(f"agent-{number}"), number) for number in range(clients)]
        running = [threads.submit(tally.drive, agent, pause, stop) for agent in agents]
        try:
            samples = watch(stack, tally, seconds)
        finally:
            stop.set()
        for each in running:
            each.result()
        failed_jobs = stack.sql("SELECT count(*) FROM jobs WHERE state = 'failed' AND error ->> 'class' <> 'not_found'")
    report(f"{clients} clients for {seconds} s: requests", len(tally.milliseconds))
    report("  errors", len(tally.errors), at_most=0)
    report("  failed jobs", failed_jobs[0][0], at_most=0)
    quarter = SAMPLES // 4  # the first is the warm-up
    for name in ("MB", "connections", "threads", "files"):
        values = [sample[name] for sample in samples]
        growth = statistics.median(values[-quarter:]) / statistics.median(values[quarter : 2 * quarter]) - 1
        report(f"  {name}: growth from the second quarter to the last", 100 * growth, "%", at_most=10)
    for error, count in Counter(tally.errors).most_common(5):
        print(f"{count} times, {error}")


if __name__ == "__main__":
    main()
