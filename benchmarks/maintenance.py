"""Maintenance on a scope of 100,000 memories, timed through HTTP, with the worker's peak memory.

    python -m benchmarks.maintenance [--memories N]

The memories are generated, and loaded through the service's own code as already active, with the index generation
paused, so that no embedding competes for the cores. Each has one of 2,000 services as its entity, and a session as its
support. A fifth of them decay, and half of those have faded. One in a hundred is a duplicate.
"""

import argparse
import itertools
import random
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.harness import report, runtime_of, scratch_stack
from service.foundation.content import Json
from service.grants import Grant
from service.memories import store
from service.memories.scopes import ensure_scope
from service.memories.store import Episode, Status
from service.sessions.access import claim_session
from tests.support.caller import Caller
from tests.support.stack import Stack

SCOPE = "project:api"
EVERY_STAGE = {"abstractor": "extractive", "retire_below": 0.2, "collector": ["decayed", "duplicate"]}
LOADED_AT_ONCE = 5000
MEMORIES_PER_SERVICE = 50
WORDS = ["".join(syllables) for syllables in itertools.product(["ba", "de", "ki", "lo", "mu", "ra", "su"], repeat=4)]


def statement(number: int, services: int) -> Episode:
    chance = random.Random(number)
    service = f"svc_{chance.randrange(services)}"
    text = f"{service} keeps {' '.join(chance.sample(WORDS, 5))} for {chance.randrange(1, 90)} days"
    return Episode(text, decay=chance.choices([0, 0.002, 0.1], [8, 1, 1])[0])


def restated(episode: Episode) -> Episode:
    return Episode(f"The {episode.content}.", decay=episode.decay)


def load(stack: Stack, api: Caller, memories: int, services: int) -> None:
    api.job("POST", "/v2/memories", scope="user", content="This makes the corpus's index generation.")
    stack.sql("UPDATE generations SET paused = true")
    catalog, grant = runtime_of(stack).catalog, Grant(api.principal, api.corpus, ("*",))
    at = datetime.now(UTC) - timedelta(days=30)
    for start in range(0, memories, LOADED_AT_ONCE):
        episodes = [
            statement(number, services) if number % 100 != 99 else restated(statement(number - 1, services))
            for number in range(start, min(start + LOADED_AT_ONCE, memories))
        ]
        with catalog.writing() as db:
            shelf_id = ensure_scope(db, grant, SCOPE)
            refs = store.add_memories(db, api.corpus, shelf_id, episodes, author="ana", at=at, status=Status.ACTIVE)
            session = claim_session(db, grant, f"s{start}", ["api"])
            store.add_support(db, [ref.id for ref in refs], session["id"], grant.principal)


def timed_run(api: Caller, **options: object) -> tuple[float, Json]:
    started = time.perf_counter()
    job = api.post("/v2/maintenance", scope=SCOPE, **options).json()
    while not job["finished_at"]:
        job = api.http.get(f"/v2/jobs/{job['job_id']}", headers={"Prefer": "wait=30"}).json()
    assert job["state"] == "succeeded", job["error"]
    assert job["result"]["state"] == "applied", job["result"]["detail"]
    return time.perf_counter() - started, job["result"]


def peak_megabytes(stack: Stack) -> float:
    """The highest resident size that any process of the maintenance pool has had. Linux only."""
    pool = psutil.Process(stack.pid("worker-maintenance")).children()
    lines = (line for process in pool for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memories", type=int, default=100_000)
    memories = parser.parse_args().memories
    services = memories // MEMORIES_PER_SERVICE
    with scratch_stack() as stack:
        api = stack.api()
        print(f"Loading {memories:,} memories through the service's code, with embedding paused.", flush=True)
        load(stack, api, memories, services)
        texts = [statement(memories + number, services).content for number in range(60)]
        texts += [restated(statement(number * 100, services)).content for number in range(20)]
        texts += [statement(number * 100 + 1, services).content.replace(" days", "0 days") for number in range(20)]
        episodes = [{"content": text} for text in texts]
        api.job("POST", "/v2/sessions/flush", session_id="today", project_id="api", episodes=episodes)

        seconds, run = timed_run(api)
        report(f"Folding 100 new memories into {memories:,}", seconds, "s", at_most=2)
        print(f"    {run['counts']}")
        seconds, run = timed_run(api, **EVERY_STAGE)
        report("A full four-stage run", seconds, "s", at_most=60)
        report("  its worker's peak memory", peak_megabytes(stack), "MB", at_most=500)
        print(f"    {run['counts']}")
        for name, options in (("with every stage on", EVERY_STAGE), ("by default", {})):
            seconds, run = timed_run(api, **options)
            assert run["total"] == 0, run["counts"]
            report(f"A rerun with nothing to do, {name}", seconds, "s", at_most=1)


if __name__ == "__main__":
    main()
