"""Lets a search use a second core. numpy, the model and waits for Postgres all leave Python's lock free."""

from concurrent.futures import ThreadPoolExecutor

from service.foundation.process_local import ProcessLocal
from service.foundation.slots import SLOTS

_threads = ProcessLocal(lambda: ThreadPoolExecutor(2 * SLOTS, thread_name_prefix="search"))


def second_thread() -> ThreadPoolExecutor:
    """There are two threads for each request that can be at work, so what is submitted starts at once."""
    return _threads.get()
