"""Search latency through HTTP over a large corpus, and how far its hits agree with scoring every passage.

    python -m benchmarks.search_scale [--passages N] [--memories N] [--home DIR] [--json FILE] [--plot FILE]

The text and the stored vectors are synthetic (see `searching/synthetic.py`); queries are embedded by the real model.
One corpus holds a project of each size and 200 small ones, so each is searched among the others.
"""

import argparse
import json
import random
import statistics
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil

from benchmarks.harness import milliseconds, percentile, report, runtime_of
from benchmarks.searching import large_corpus
from benchmarks.searching.plot import latency_plot
from benchmarks.searching.stacks import GRANT, rank_exhaustively, stack_at
from benchmarks.searching.synthetic import START, Language
from service.foundation.content import Json
from service.index.generations import active_generation
from service.runtime import Runtime
from service.search.haystack.sketch.cache import WARM_EVERY_SECONDS
from service.search.haystack.sketch.shelf_sketch import ShelfSketch
from service.sessions.access import session_shelves
from tests.support.stack import Stack
from tests.support.waiting import wait_until

T = TypeVar("T")

SMALLER_SIZES = (500, 2000, 10_000, 40_000)
SMALL_PROJECTS = {f"small-{number}": 50 for number in range(200)}
MEMORY_CORPUS, MEMORY_PROJECT = "memories", "notes"
QUERIES, WARM_UP, COMPARED = 200, 20, 40
APPENDS = 100
AT_REST_PERCENT, PATIENCE_SECONDS = 15, 300
TARGET_MS, MEMORY_TARGET_MS, TARGET_AGREEMENT = 25, 15, 95

_SAMPLE = """
SELECT text, (SELECT uid FROM sessions WHERE id = session_id) FROM passages
WHERE shelf_id IN (SELECT id FROM shelves WHERE projects && %(projects)s) ORDER BY fingerprint LIMIT %(count)s
"""


class Bench:
    def __init__(self, stack: Stack, runtime: Runtime, language: Language) -> None:
        self._stack, self._runtime, self._language = stack, runtime, language
        self._api, self._rng = stack.api(), random.Random(3)
        self.figures: dict[str, Json] = {}

    def sample(self, *projects: str) -> list[Json]:
        """Stored passages, each with a `query` about it."""
        with self._runtime.catalog.reading() as db:
            rows = db.rows(_SAMPLE, projects=list(projects), count=WARM_UP + QUERIES)
        return [row | {"query": self._language.question_about(self._rng, row["text"])} for row in rows]

    def wait_for_rest(self) -> None:
        """Archiving, vacuuming and the loading of sketches go on for a while after a start or an import."""
        with suppress(
            AssertionError, TimeoutError
        ):  # a busy machine shows in the load that is printed with each figure
            wait_until(lambda: psutil.cpu_percent(WARM_EVERY_SECONDS + 1) < AT_REST_PERCENT, PATIENCE_SECONDS)

    def time_projects(self, sizes: Sequence[int]) -> dict[int, Json]:
        return {
            size: self._time_search(
                f"{size:,} passages", [{"query": row["query"]} for row in self.sample(_name(size))], _name(size)
            )
            for size in sizes
        }

    def time_variants(self, size: int) -> None:
        for name, requests in _variants(self.sample(_name(size))):
            self._time_search(f"{size:,} passages, {name}", requests, _name(size))

    def time_after_appends(self, size: int) -> None:
        """Each search is the first since a message was stored and embedded, so the sketch has to catch up."""
        session, times = f"live-{uuid.uuid4().hex}", []
        for sequence, row in enumerate(self.sample(_name(size))[:APPENDS], 1):
            self._api.ingest(session, [self._language.statement(self._rng)], _name(size), sequence)
            self._api.settle()
            times += milliseconds(partial(self._api.search, projects=[_name(size)]), [row["query"]])
        self._record(f"{size:,} passages, just after an append", times, None)

    def time_loading(self, size: int) -> None:
        """What the first search would wait for, in a process that had not loaded the sketch ahead of it."""
        with self._runtime.catalog.reading() as db:
            (shelf,) = session_shelves(db, GRANT, [_name(size)])
            started = time.perf_counter()
            sketch = ShelfSketch.load(db, shelf["id"], active_generation(db, GRANT.corpus), None)
        report(f"{size:,} passages, loading their sketch", time.perf_counter() - started, "s")
        report(f"{size:,} passages, their sketch's size", sketch.size_in_bytes / 1e6, "MB")

    def time_many_projects(self) -> None:
        api = self._stack.api(projects=SMALL_PROJECTS)
        queries = [row["query"] for row in self.sample(*SMALL_PROJECTS)]
        self._time(f"a grant of {len(SMALL_PROJECTS)} small projects", api.search, queries, TARGET_MS)
        # In turns, so that the machine's swings fall on both alike.
        size = sum(SMALL_PROJECTS.values())
        one = self._stack.api(projects=[_name(size)])
        pairs = zip(queries, (row["query"] for row in self.sample(_name(size))), strict=True)
        times = [(*milliseconds(api.search, [many]), *milliseconds(one.search, [single])) for many, single in pairs]
        medians = [statistics.median(each) for each in zip(*times, strict=True)]
        report("The same, against one project of their size: p50", medians[0] / medians[1], "x", at_most=1.3)

    def time_memories(self, count: int) -> None:
        api = self._stack.api(corpus=MEMORY_CORPUS)

        def search(query: str) -> Json:
            return api.post("/v2/memories/search", query=query, project_id=MEMORY_PROJECT).json()

        self._time(
            f"{count:,} memories", search, [row["query"] for row in self.sample(MEMORY_PROJECT)], MEMORY_TARGET_MS
        )

    def compare_with_exhaustive(self, size: int) -> None:
        shares = []
        for row in self.sample(_name(size))[:COMPARED]:
            ranking = rank_exhaustively(self._runtime, _name(size), row["query"])
            with self._runtime.catalog.reading() as db:
                ids = ranking.candidates.table["id"][ranking.best_first()[:10]].tolist()
                best = set(db.column("SELECT chunk_id FROM passages WHERE id = ANY(%(ids)s)", ids=ids))
            found = {hit["chunk_id"] for hit in self._api.search(row["query"], projects=[_name(size)])["results"]}
            shares.append(100 * len(best & found) / len(best))
        name = f"{size:,} passages, top 10 that agree with exhaustive scoring"
        self.figures[name] = {"percent": statistics.mean(shares)}
        report(name, statistics.mean(shares), "%", at_least=TARGET_AGREEMENT)

    def _time_search(self, name: str, requests: list[Json], project: str) -> Json:
        return self._time(name, lambda request: self._api.search(**request, projects=[project]), requests, TARGET_MS)

    def _time(self, name: str, search: Callable[[T], Json], requests: list[T], target: float) -> Json:
        answers: list[Json] = []
        times = milliseconds(lambda request: answers.append(search(request)), requests)[WARM_UP:]
        assert {answer.get("mode") for answer in answers[WARM_UP:]} == {"hybrid"}, answers[-1]
        assert statistics.mean(bool(answer["results"]) for answer in answers) > 0.8, f"{name}: too few found anything"
        return self._record(name, times, target)

    def _record(self, name: str, times: list[float], target: float | None) -> Json:
        self.figures[name] = figures = {f"p{which}": round(percentile(times, which), 1) for which in (50, 95)}
        report(f"{name}: p95 (p50 {figures['p50']})", figures["p95"], "ms", at_most=target)
        return figures


def _name(size: int) -> str:
    return f"size-{size}"


def _variants(sample: list[Json]) -> Iterator[tuple[str, list[Json]]]:
    def days(count: int) -> Json:
        return {"since": START.isoformat(), "until": (START + timedelta(count)).isoformat()}

    texts = [row["text"] for row in sample]
    phrases = [" ".join(text.split()[2:4]) for text in texts]
    yield (
        "a quoted phrase",
        [{"query": f'{row["query"]} "{words}"'} for row, words in zip(sample, phrases, strict=True)],
    )
    yield "a 2,000-character query", [{"query": " ".join((texts * 2)[n : n + 50])[:2000]} for n in range(len(texts))]
    yield "one session", [{"query": row["query"], "session_uid": row["uid"]} for row in sample]
    for name, filters in {"a week": days(7), "half a year": days(182), "one kind": {"kinds": ["tool"]}}.items():
        yield name, [{"query": row["query"], **filters} for row in sample]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--passages", type=int, default=200_000, help="in the largest project")
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--home", type=Path, help="keep the corpus here, and reuse it (with the same sizes)")
    parser.add_argument("--json", type=Path, help="write the figures here")
    parser.add_argument("--plot", type=Path, help="write an SVG here, such as docs/latency.svg")
    options = parser.parse_args()
    sizes = [*(size for size in SMALLER_SIZES if size < options.passages), options.passages]
    with stack_at(options.home) as stack:
        runtime = runtime_of(stack)
        language = large_corpus.learn_language(runtime)
        bench = Bench(stack, runtime, language)
        print("Synthetic text and stored vectors; real query vectors.", flush=True)
        if not bench.sample(_name(options.passages)):
            projects = {_name(size): size for size in sizes} | SMALL_PROJECTS
            large_corpus.build_sessions(runtime, stack.api(), language, projects)
        if not bench.sample(MEMORY_PROJECT):
            large_corpus.build_memories(runtime, MEMORY_CORPUS, language, MEMORY_PROJECT, options.memories)
        bench.wait_for_rest()
        by_size = bench.time_projects(sizes)
        bench.time_variants(options.passages)
        bench.time_many_projects()
        bench.time_memories(options.memories)
        bench.time_after_appends(options.passages)
        bench.time_loading(options.passages)
        bench.compare_with_exhaustive(options.passages)
    if options.json:
        options.json.write_text(json.dumps(bench.figures, indent=2) + "\n")
    if options.plot:
        lines = {which: {size: figures[which] for size, figures in by_size.items()} for which in ("p50", "p95")}
        options.plot.write_text(latency_plot("Search through HTTP, query embedding included (synthetic corpus)", lines))


if __name__ == "__main__":
    main()
