"""Flush and the brief, in a small scope and then in one of 100,000 memories that are all waiting for vectors."""

import random
from datetime import UTC, datetime

from benchmarks.harness import milliseconds, percentile, report, runtime_of, scratch_stack, sentence
from service.grants import Grant
from service.memories.scopes import ensure_scope
from service.memories.store import Episode, Status, add_memories
from tests.support.caller import Caller
from tests.support.stack import Stack

MEMORIES = 100_000
ROUNDS = 100


def load_memories(stack: Stack, caller: Caller) -> None:
    rng, grant = random.Random(0), Grant(caller.principal, caller.corpus, ("*",))
    catalog = runtime_of(stack).catalog
    for _ in range(MEMORIES // 2000):
        episodes = [Episode(sentence(rng, 14), importance=rng.randint(1, 10)) for _ in range(2000)]
        with catalog.writing() as db:
            shelf_id = ensure_scope(db, grant, "project:api")
            add_memories(db, grant.corpus, shelf_id, episodes, author="ana", at=datetime.now(UTC), status=Status.ACTIVE)


def time_flushes(caller: Caller, setting: str) -> None:
    rng = random.Random(setting)

    def bodies(name: str) -> list[dict[str, object]]:
        return [
            {
                "session_id": f"{setting} {name} {number}",
                "project_id": "api",
                "working_memory": {"goal": sentence(rng, 12)},
                "episodes": [{"content": sentence(rng, 14)} for _ in range(20)],
            }
            for number in range(ROUNDS)
        ]

    accepted = []
    for body in bodies("accepted"):
        accepted += milliseconds(lambda body: caller.post("/v2/sessions/flush", **body).raise_for_status(), [body])
        caller.wait_for_queue("flush")
    done = milliseconds(lambda body: caller.job("POST", "/v2/sessions/flush", **body), bodies("done"))
    report(f"A flush of 20 episodes is accepted, {setting}, p95", percentile(accepted, 95), "ms", at_most=15)
    report(f"A flush of 20 episodes is done, {setting}, p95", percentile(done, 95), "ms", at_most=100)


def main(stack: Stack) -> None:
    caller = stack.api()
    time_flushes(caller, "small scope")
    caller.pause_embedding()
    load_memories(stack, caller)
    briefs = milliseconds(lambda _: caller.post("/v2/brief", project_id="api").raise_for_status(), range(ROUNDS))
    report(f"The brief over {MEMORIES:,} memories, p95", percentile(briefs, 95), "ms", at_most=15)
    caller.pause_embedding("resume")
    time_flushes(caller, f"{MEMORIES:,} being embedded")


if __name__ == "__main__":
    with scratch_stack() as running:
        main(running)
