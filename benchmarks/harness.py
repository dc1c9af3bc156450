"""What the benchmarks share: a scratch stack, timing, and a table of figures against targets.

Run a benchmark from the project's root, as `python -m benchmarks.<name>`.
"""

import contextlib
import itertools
import json
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import psutil

from service.foundation.settings import load_settings
from service.runtime import Runtime
from tests.support.installation import family
from tests.support.stack import Stack

T = TypeVar("T")

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = ["".join(parts) for parts in random.Random(0).sample(list(itertools.product(_SYLLABLES, repeat=3)), 20_000)]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def sentence(rng: random.Random, words: int) -> str:
    """Made-up words, with the frequencies of a natural language."""
    return " ".join(rng.choices(_WORDS, cum_weights=_ZIPF, k=words)).capitalize() + "."


@contextlib.contextmanager
def scratch_stack(env: dict[str, str] | None = None) -> Iterator[Stack]:
    """A real `backstory up`, in a home that is deleted afterwards."""
    with contextlib.closing(Stack()) as stack:
        yield stack.start(env=env)


def runtime_of(stack: Stack, env: dict[str, str] | None = None) -> Runtime:
    """For loading data through the service's own code, without HTTP."""
    settings = json.loads((stack.home / "stack.json").read_bytes())["settings"]
    return Runtime(load_settings(settings | (env or {})))


def stack_megabytes(stack: Stack) -> float:
    """Proportional set size of every process, Postgres and Redis included."""
    total = 0
    for process in family(stack.process):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def milliseconds(call: Callable[[T], object], inputs: Iterable[T]) -> list[float]:
    times = []
    for each in inputs:
        started = time.perf_counter()
        call(each)
        times.append((time.perf_counter() - started) * 1000)
    return times


def percentile(values: list[float], which: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[which - 1]


def report(
    name: str, value: float, unit: str = "", *, at_most: float | None = None, at_least: float | None = None
) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"{'meets' if value <= at_most else 'MISSES'} <= {at_most:g}"
    if at_least is not None:
        verdict = f"{'meets' if value >= at_least else 'MISSES'} >= {at_least:g}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(f"{name:<68} {figure:>9} {unit:<4} {verdict:<16} (load {os.getloadavg()[0]:.1f})", flush=True)
