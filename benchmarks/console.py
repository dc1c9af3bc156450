"""Each of the console's pages in headless Chromium, over 200,000 passages and a session of 10,000 events.

A page is timed from the navigation until its requests are answered, and until it is drawn. With --home, the corpus is
kept for the next run. A home that has sessions already gains only the long session's project.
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
from tests.support.work import Work

SIZES = {"large": 110_000} | {f"project-{number}": 10_000 for number in range(9)}
LONG, EVENTS, BATCH = "long", 10_000, 500
SCOPE = f"project:{LONG}"
MEMORIES, PROPOSALS = 10_000, 30
CODING_SESSIONS, FILES, FILES_IN_A_SESSION, MISTAKES = 300, 60, 10, 20
ROUNDS, WARM_UP = 60, 3
TARGET = 100


def some_file(rng: random.Random) -> str:
    return f"src/part_{rng.randrange(FILES)}.py"


def add_coding_sessions(api: Caller, language: Language) -> None:
    """They give a project its timeline, its files and its lessons."""
    rng = random.Random(6)
    for day in range(CODING_SESSIONS):
        command, subject = f"make target{day % MISTAKES}", language.statement(rng)
        work = Work(language.statement(rng), day, branch=f"branch-{day % 7}")
        work.failed(f"wrap {command}", "error: unrecognized subcommand 'make'").ran(command)
        for _ in range(FILES_IN_A_SESSION):
            work.edited(some_file(rng), language.statement(rng))
        work.ran(f'git commit -m "{subject}"', f"[main {day:07x}] {subject}")
        work.said(language.statement(rng)).send(api, f"coding-{day}", project=LONG)


def add_long_session(runtime: Runtime, api: Caller, language: Language, records: list[Json]) -> None:
    """And what the other pages need: coding sessions, memories, an inbox and a run."""
    api.pause_embedding()
    for start in range(0, EVENTS, BATCH):
        assert api.ingest(LONG, records[start : start + BATCH], LONG, start + 1)["state"] == "committed"
    add_coding_sessions(api, language)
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
    largest = max(api.get("/v2/overview").json()["projects"], key=lambda project: project["passages"])

    def question(text: str) -> Json:
        return {"q": language.question_about(rng, text)}

    return {
        "Overview": ("overview", dict),
        "Search": ("search", lambda: question(rng.choice(texts))),
        "Search, by a changed file": ("search", lambda: question(rng.choice(texts)) | {"file": some_file(rng)}),
        "Projects": ("projects", dict),
        "A project with lessons": ("project", lambda: {"id": LONG}),
        "The largest project": ("project", lambda: {"id": largest["project_id"]}),
        "A file": ("file", lambda: {"project": LONG, "path": some_file(rng)}),
        "Sessions": ("sessions", dict),
        "Sessions, by branch": ("sessions", lambda: {"branch": "branch-1", "automated": "no"}),
        "A coding session": ("session", lambda: {"id": f"coding-{rng.randrange(CODING_SESSIONS)}"}),
        "Long session, from its start": ("session", lambda: {"id": LONG}),
        "Long session, at a hit": ("session", lambda: {"id": LONG, "source": "g1", "at": rng.randint(1, EVENTS)}),
        "Memories": ("memories", dict),
        "Pinned memories": ("memories", lambda: {"status": "pinned"}),
        "Memory search": ("memories", lambda: question(rng.choice(memories)["content"])),
        "Search of the lessons": ("memories", lambda: {"status": "learned", "q": f"target{rng.randrange(MISTAKES)}"}),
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
        assert api.get("/v2/memories", scope=SCOPE, origin="learned").json()["memories"]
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
