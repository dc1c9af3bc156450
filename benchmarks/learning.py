"""What learning from one more session costs as a project's history grows, and how quickly it is passed on."""

import json
import random
import tempfile
from pathlib import Path

from benchmarks.harness import milliseconds, percentile, report, scratch_stack, sentence
from tests.support.caller import Caller
from tests.support.stack import Stack
from tests.support.work import Work

NO_SCRIPT = 'npm error Missing script: "build"'


def coding_session(number: int) -> Work:
    """Every one repeats the same commands and mistake, which is the most that learning can have to weigh."""
    rng = random.Random(number)
    work = Work(sentence(rng, 15), day=number / 10).failed("npm run build", NO_SCRIPT).ran("cd web && npm run build")
    work.asked(f"No, use {sentence(rng, 2)[:-1]} instead of {sentence(rng, 1)}")
    for _ in range(3):
        work.edited(f"src/part{rng.randrange(50)}.py", sentence(rng, 8)).ran("make lint").ran("pytest tests")
    return work.said(sentence(rng, 40))


def learn_from(caller: Caller, numbers: range) -> list[float]:
    def learn(number: int) -> None:
        coding_session(number).send(caller, f"s{number}")
        caller.wait_for_queue("ingest", interval=0.002)

    return milliseconds(learn, numbers)


def passing_on(stack: Stack, caller: Caller) -> None:
    briefs = milliseconds(lambda _: caller.post("/v2/brief", project_id="api").raise_for_status(), range(100))
    report("The brief, p95", percentile(briefs, 95), "ms", at_most=15)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / ".backstory.toml").write_text('project = "api"')
        failure = {"hook_event_name": "PostToolUseFailure", "cwd": folder, "error": NO_SCRIPT}
        payload = json.dumps(failure | {"tool_input": {"command": "npm run build"}})

        def hint(_: int) -> None:
            assert "backstory-hint" in stack.run("hook", token=caller.token, input=payload).stdout

        report("The hint's hook, whole process, p95", percentile(milliseconds(hint, range(40)), 95), "ms", at_most=100)


if __name__ == "__main__":
    with scratch_stack() as running:
        ana, sent = running.api(), 0
        ana.pause_embedding()
        for size in (10, 300, 1000):
            for number in range(sent, size):
                coding_session(number).send(ana, f"s{number}")
            ana.wait_for_queue("ingest", timeout=600)
            times = learn_from(ana, range(size, sent := size + 15))
            report(f"A session stored, cut and learned from, after {size:,} others, p50", percentile(times, 50), "ms")
        passing_on(running, ana)
