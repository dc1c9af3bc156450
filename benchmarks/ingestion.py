"""How fast events are acknowledged, and how soon after that they are found."""

import contextlib
import json
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import milliseconds, percentile, report, scratch_stack, sentence
from tests.support.caller import Caller
from tests.support.deployment import Deployment
from tests.support.stack import Stack

BATCH_EVENTS = 100
EVENT_WORDS = 75  # about 600 bytes with the record's other fields


def batches(caller: Caller, name: str, count: int, per_session: int = 10) -> list[bytes]:
    """Encoded beforehand, so that the client's work is not in the figure."""
    rng, bodies = random.Random(name), []
    for number in range(count):
        first = number % per_session * BATCH_EVENTS + 1
        events = [
            {
                "sequence": sequence,
                "byte_start": sequence * 600,
                "byte_end": sequence * 600 + 599,
                "project_id": "api",
                "record": {
                    "kind": "assistant_text",
                    "text": sentence(rng, EVENT_WORDS),
                    "timestamp": "2026-03-01T20:00Z",
                },
            }
            for sequence in range(first, first + BATCH_EVENTS)
        ]
        identity = {"batch_id": f"{name}-{number}", "session_uid": f"{name}-{number // per_session}"}
        envelope = {"schema_version": "2.0", "access_domain": caller.corpus, "source_generation": "g1"}
        bodies.append(json.dumps({**envelope, **identity, "events": events}).encode())
    return bodies


def send(caller: Caller, body: bytes) -> None:
    answer = caller.http.post("/v2/sessions/ingest", content=body).json()
    assert answer["state"] == "committed", answer


def acknowledgement(stack: Stack) -> None:
    with contextlib.closing(Deployment(stack, "acknowledged")) as deployment:
        deployment.start("api", env={"BACKSTORY_API_WORKERS": None})
        caller = deployment.api()
        for clients in (1, 4):
            bodies = batches(caller, f"clients-{clients}", 300)
            started = time.perf_counter()
            with ThreadPoolExecutor(clients) as pool:
                list(pool.map(lambda body: send(caller, body), bodies))
            rate = len(bodies) * BATCH_EVENTS / (time.perf_counter() - started)
            report(f"Events acknowledged, workers stopped, {clients} client(s)", rate, "/s", at_least=10_000)


def until_found(caller: Caller, name: str) -> Iterator[float]:
    for number in range(60):
        word = f"marker{name}{number}x"
        caller.ingest(f"live-{name}", [f"The live session mentions {word}."], start=number + 1)
        started = time.perf_counter()
        while not any(word in hit["preview"] for hit in caller.search(word, context=0)["results"]):
            time.sleep(0.005)
        yield (time.perf_counter() - started) * 1000


def freshness(stack: Stack) -> None:
    caller, importer = stack.api(corpus="fresh"), stack.api(corpus="fresh")
    report("Acknowledgement to keyword hit, p95", percentile(list(until_found(caller, "idle")), 95), "ms", at_most=1000)
    bodies, done = batches(importer, "bulk", 500), threading.Event()

    def bulk_import() -> None:
        for body in bodies:
            if not done.is_set():
                send(importer, body)

    with ThreadPoolExecutor(1) as background:
        importing = background.submit(bulk_import)
        times = list(until_found(caller, "busy"))
        waiting = caller.get("/v2/status").json()["pending"]
        done.set()
        importing.result()
    report(f"The same during a bulk import ({waiting:,} still pending), p95", percentile(times, 95), "ms", at_most=1000)


def appending(stack: Stack) -> None:
    caller = stack.api(corpus="appending")
    caller.pause_embedding()
    for body in batches(caller, "long", 100, per_session=100):
        send(caller, body)
    for name, session_uid, start in (("a 10,000-event", "long-0", 10_001), ("a new", "new", 1)):
        caller.wait_for_queue("ingest")

        def append(number: int, session_uid: str = session_uid) -> None:
            caller.ingest(session_uid, [f"appended {number}"], start=number)
            caller.wait_for_queue("ingest", interval=0.002)

        report(
            f"Appending to {name} session, until chunked, p50",
            percentile(milliseconds(append, range(start, start + 40)), 50),
            "ms",
        )


if __name__ == "__main__":
    with scratch_stack() as running:
        acknowledgement(running)
        appending(running)
        freshness(running)
