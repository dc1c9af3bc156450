"""Embedding passes against an instant provider on loopback, so that only Backstory's share is measured."""

import contextlib
import multiprocessing
import random
import time
from multiprocessing.connection import Connection
from types import SimpleNamespace

import orjson
import psutil

from benchmarks.harness import report, runtime_of, scratch_stack, sentence
from service.grants import Grant
from service.index.passes import run_configured_pass
from service.runtime import Runtime
from service.sessions.ingestion import Batch, ingest
from tests.support.remote import Provider
from tests.support.stack import Stack

DIMENSION = 384
SESSIONS = 10_000


def serve_provider(pipe: Connection) -> None:
    """In a process of its own, answering from vectors that are already encoded."""
    rng = random.Random(1)
    centres = [[rng.gauss(0, 1) for _ in range(DIMENSION)] for _ in range(50)]
    vectors = [
        orjson.Fragment(orjson.dumps([round(x + rng.gauss(0, 0.7), 6) for x in rng.choice(centres)]))
        for _ in range(8000)
    ]

    def respond(request: SimpleNamespace) -> tuple[int, bytes, dict[str, str]]:
        data = [{"index": n, "embedding": rng.choice(vectors)} for n in range(len(request.json["input"]))]
        return 200, orjson.dumps({"model": request.json["model"], "data": data}), {}

    with contextlib.closing(Provider(DIMENSION)) as provider:
        provider.respond = respond
        pipe.send(provider.settings("embedded", MAX_BATCHES=10_000))
        pipe.recv()


def load(stack: Stack, runtime: Runtime, name: str, sessions: int, events: int) -> None:
    rng, grant = random.Random(name), Grant("ana", "embedded", ("*",))
    for number in range(sessions):
        records = [{"kind": "user_text", "text": sentence(rng, 20)} for _ in range(events)]
        sent = [
            {"sequence": n, "byte_start": 0, "byte_end": 0, "project_id": "api", "record": record}
            for n, record in enumerate(records, 1)
        ]
        uid = f"{name}-{number}"
        batch = Batch.prepare(
            {"batch_id": uid, "session_uid": uid, "source_generation": "g1", "events": sent}, redact=True
        )
        with runtime.catalog.writing() as db:
            ingest(db, grant, batch)
    stack.api(corpus="embedded").wait_for_queue("ingest", timeout=600, interval=0.5)


def timed_pass(runtime: Runtime) -> tuple[int, float]:
    started = time.perf_counter()
    embedded = sum(len(page["embedded"]) for page in run_configured_pass(runtime))
    return embedded, time.perf_counter() - started


def main(stack: Stack, settings: dict[str, str]) -> None:
    runtime = runtime_of(stack, settings)
    stack.api(corpus="embedded").pause_embedding()  # the local model's generation
    load(stack, runtime, "short", SESSIONS, 1)
    load(stack, runtime, "long", 40, 500)
    before = psutil.Process().memory_info().rss
    embedded, seconds = timed_pass(runtime)
    report(f"Vectors stored ({embedded:,})", embedded / seconds, "/s", at_least=2000)
    report("Growth of the pass's memory meanwhile", (psutil.Process().memory_info().rss - before) / 1e6, "MB")
    report(f"An idle pass over {SESSIONS:,} sessions", timed_pass(runtime)[1], "s", at_most=1)


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_provider, args=(theirs,), daemon=True).start()
    with scratch_stack() as running:
        main(running, ours.recv())
