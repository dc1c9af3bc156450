import time


def wait_until(predicate, timeout=30, interval=0.03):
    """Return the predicate's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(interval)
    return value
