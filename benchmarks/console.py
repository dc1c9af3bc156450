"""Each of the console's pages in headless Chromium, over 200,000 passages and a session of 10,000 events.

A page is timed from the navigation until its requests are answered, and until it is drawn. With --home, the corpus is
kept for the next run. A home that has sessions already gains only the long session and some memories.
"""

import argparse
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import percentile, report, runtime_of
from benchmarks.searching.large_corpus import PATIENCE_SECONDS, build_memories, build_sessions, learn_language
from benchmarks.searching.stacks import stack_at
from benchmarks.searching.synthetic import Language
from service.foundation.content import Json
from service.runtime import Runtime
from tests.support.browser import chromium, open_page, sign_in
from tests.support.caller import Caller

SIZES = {"large": 110_000} | {f"project-{number}": 10_000 for number in range(9)}
LONG, EVENTS, BATCH = "long", 10_000, 500
SCOPE = f"project:{LONG}"
MEMORIES, PROPOSALS = 10_000, 30
ROUNDS, WARM_UP = 60, 3
TARGET = 100


def add_long_session(runtime: Runtime, api: Caller, language: Language, records: list[Json]) -> None:
    """And what the other pages need: memories, an inbox and a run."""
    api.pause_embedding()
    for start in range(0, EVENTS, BATCH):
        assert api.ingest(LONG, records[start : start + BATCH], LONG, start + 1)["state"] == "committed"
    api.wait_for_queue("ingest", PATIENCE_SECONDS, interval=1)
    build_memories(runtime, api.corpus, language, LONG, MEMORIES)
    rng = random.Random(4)
    for _ in range(PROPOSALS):
        memory = api.job("POST", "/v2/memories", scope=SCOPE, content=language.statement(rng), session_id=LONG)
        api.job("POST", "/v2/promotions", from_scope=SCOPE, to_scope="org", items=[memory])
    api.job("POST", "/v2/maintenance", scope=SCOPE, dry_run=True, retire_below=0.9)


def visits(api: Caller, language: Language, records: list[Json]) -> dict[str, tuple[str, Callable[[], Json]]]:
    """For each figure, the page, and what makes its parameters."""
    rng = random.Random(5)
    texts = [record["text"] for record in records if "text" in record]
    memories = api.get("/v2/memories", scope=SCOPE).json()["memories"]
    run = max(api.get("/v2/maintenance", scope=SCOPE).json()["runs"], key=lambda run: run["total"])

    def question(text: str) -> Json:
        return {"q": language.question_about(rng, text)}

    return {
        "Overview": ("overview", dict),
        "Search": ("search", lambda: question(rng.choice(texts))),
        "Sessions": ("sessions", dict),
        "Long session, from its start": ("session", lambda: {"id": LONG}),
        "Long session, at a hit": ("session", lambda: {"id": LONG, "source": "g1", "at": rng.randint(1, EVENTS)}),
        "Memories": ("memories", dict),
        "Memory search": ("memories", lambda: question(rng.choice(memories)["content"])),
        "A memory": ("memory", lambda: {"id": rng.choice(memories)["uid"]}),
        "Promotions": ("promotions", dict),
        "Maintenance": ("maintenance", dict),
        "A run": ("run", lambda: {"id": run["run_id"]}),
    }


def main(home: Path | None) -> None:
    with stack_at(home) as stack:
        runtime, api = runtime_of(stack), stack.api()
        language = learn_language(runtime)
        records = list(language.session(random.Random(3), EVENTS))
        if not api.get("/v2/overview").json()["totals"]["sessions"]:
            build_sessions(runtime, api, language, SIZES)
        if not api.get("/v2/maintenance", scope=SCOPE).json()["runs"]:
            add_long_session(runtime, api, language, records)
        api.settle(PATIENCE_SECONDS)
        report("Passages", api.get("/v2/overview").json()["totals"]["passages"], at_least=200_000)

        with chromium() as browser:
            page = browser.new_page()
            sign_in(page, stack.url, api.token)
            for label, (name, parameters) in visits(api, language, records).items():
                times = []
                for _ in range(WARM_UP + ROUNDS):
                    times.append(open_page(page, name, **parameters()))
                    assert not page.title().startswith("Can't"), page.inner_text("main")
                    assert name != "search" or not page.locator("main .notice").count(), page.inner_text("main")
                    # What the page doesn't wait for has time to end, as it would while a person reads.
                    page.wait_for_timeout(100)
                for stage, target in (("answered", TARGET), ("drawn", None)):
                    figure = percentile([time[stage] for time in times[WARM_UP:]], 95)
                    report(f"{label}: {stage}, p95", figure, "ms", at_most=target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="where to keep the stack")
    main(parser.parse_args().home)
