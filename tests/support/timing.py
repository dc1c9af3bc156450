"""Keeps the machine's load, and the hour of the day, out of a test's verdict."""

import time
import timeit
from datetime import UTC, datetime

# Multiplies the waits that the product bounds by the clock, since a busy machine would overrun them.
PATIENT = {"BACKSTORY_DEADLINE_FACTOR": "10"}


def takes_linear_time(task_of_size, size, growth=10):
    """`task_of_size` returns the call to be timed. Noise may spoil one trial, where a quadratic call fails them all."""

    def seconds(size):
        return timeit.timeit(task_of_size(size), number=1, timer=time.thread_time)  # It holds off the collector.

    return any(seconds(size * growth) < 3 * growth * seconds(size) + 0.01 for _ in range(3))


def zone_at_midday():
    """Its "today" and "yesterday" stay the same until long after a test has ended."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
