"""Recall, latency and throughput of search through HTTP, on labelled questions.

    python -m benchmarks.recall DATA [--sets locomo beam coding histories] [--home DIR]

DATA is laid out as `searching/labelled.py` says, which also credits its authors. Recall@10 is the share of a question's
evidence among ten hits, averaged over the questions. The shipped weights were fitted on these sets, so
`fit_ranking` has the figures to expect on other data.
"""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import milliseconds, percentile, report, stack_megabytes
from benchmarks.searching.labelled import READERS, Hit, LabelledSet, Message, Question, read_sets
from benchmarks.searching.stacks import stack_at
from service.foundation.settings import DEFAULT_LOCAL_MODEL
from service.index.local_model import LocalModel
from tests.support.caller import Caller
from tests.support.stack import Stack

TARGETS = {"locomo": 0.80, "beam": 0.62, "coding": 0.75, "histories": 0.85}
CLIENTS = 8
QUESTIONS_PER_CLIENT = 300
WARM_UP = 20


def ask(api: Caller, question: Question) -> list[Hit]:
    answer = api.search(question.text, projects=[question.project], limit=10, context=0)
    assert answer.get("mode") == "hybrid", answer
    return [
        Hit(Message(hit["session_uid"], hit["citation"]["first_sequence"]), hit["preview"]) for hit in answer["results"]
    ]


def score(stack: Stack, name: str, labelled: LabelledSet) -> None:
    api, started = stack.api(), time.perf_counter()
    if labelled.load_into(stack, api):
        seconds, messages = time.perf_counter() - started, sum(map(len, labelled.sessions.values()))
        if messages:
            report(f"{name}: messages ingested, embedded and searchable", messages / seconds, "/s")
        else:
            report(f"{name}: from import to indexed", seconds, "s")
    for question in labelled.questions[:WARM_UP]:
        ask(api, question)
    answers: list[list[Hit]] = []
    times = milliseconds(lambda question: answers.append(ask(api, question)), labelled.questions)
    by_kind = defaultdict(list)
    for question, hits in zip(labelled.questions, answers, strict=True):
        by_kind[question.kind].append(question.recall(hits))
    overall = statistics.mean(recall for recalls in by_kind.values() for recall in recalls)
    report(f"{name}: recall@10 over {len(answers)} questions", overall, at_least=TARGETS[name])
    for kind, recalls in sorted(by_kind.items()):
        report(f"    {kind} ({len(recalls)})", statistics.mean(recalls))
    for which in (50, 95):
        report(f"{name}: search p{which}", percentile(times, which), "ms")


def searches_per_second(stack: Stack, questions: Sequence[Question]) -> float:
    """The clients run on the same cores as the stack."""

    def client(api: Caller, first: int) -> None:
        for number in range(first, first + QUESTIONS_PER_CLIENT):
            ask(api, questions[number % len(questions)])

    callers = [stack.api() for _ in range(CLIENTS)]
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(client, callers, range(0, CLIENTS * QUESTIONS_PER_CLIENT, QUESTIONS_PER_CLIENT)))
    return CLIENTS * QUESTIONS_PER_CLIENT / (time.perf_counter() - started)


def time_model(questions: Sequence[Question]) -> None:
    """No search can be faster, and it shows how fast the machine was during the run."""
    model = LocalModel(DEFAULT_LOCAL_MODEL)
    times = milliseconds(lambda question: model.embed([question.text], seconds=0), questions)
    report("The model alone, for a query: p50", percentile(times, 50), "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=READERS, default=list(READERS))
    parser.add_argument("--home", type=Path, help="keep the indexed data here, and reuse it")
    options = parser.parse_args()
    sets = read_sets(options.data, options.sets)
    with stack_at(options.home) as stack:
        for name, labelled in sets.items():
            score(stack, name, labelled)
            if name == "locomo":
                rate = searches_per_second(stack, labelled.questions)
                report(f"{name}: searches by {CLIENTS} clients", rate, "/s", at_least=250)
                report(f"{name}: the whole stack's memory afterwards (PSS)", stack_megabytes(stack), "MB", at_most=800)
                time_model(labelled.questions)


if __name__ == "__main__":
    main()
