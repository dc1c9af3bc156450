"""Imports a few files at a time, so that one is read while the server works on another."""

import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from backstory.importing.importer import SENT_AT_ONCE, Importer
from backstory.importing.reports import FileReport

PROGRESS_STEP_BYTES = 1 << 20


def import_files(importer: Importer, files: list[Path], progress: Callable[[int], None]) -> Generator[FileReport]:
    """Yield each file's report as it is ready. `progress` is given each further number of bytes that are done."""
    stopping, reporting = threading.Event(), threading.Lock()

    def import_file(file: Path) -> FileReport:
        done = 0

        def advance(bytes_read: int, step: int = PROGRESS_STEP_BYTES) -> None:
            nonlocal done
            if stopping.is_set():
                raise CancelledError
            if bytes_read >= done + step:
                with reporting:
                    progress(bytes_read - done)
                done = bytes_read

        report = importer.import_file(file, advance)
        advance(size_of(file), step=1)
        return report

    def import_family(family: list[Path]) -> list[FileReport]:
        return [import_file(file) for file in family]

    with ThreadPoolExecutor(SENT_AT_ONCE) as pool:
        try:
            tasks = [pool.submit(import_family, family) for family in _families(files)]
            for task in as_completed(tasks):
                yield from task.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def size_of(file: Path) -> int:
    with suppress(OSError):  # It is reported when it is read.
        return file.stat().st_size
    return 0


def _families(files: list[Path]) -> list[list[Path]]:
    """Keep a session's file together with its subagents', which take their project from it."""
    families = defaultdict(list)
    for file in files:
        families[str(file).partition("/subagents/")[0].removesuffix(".jsonl")].append(file)
    return list(families.values())
