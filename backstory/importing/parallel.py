"""Imports a few files at a time, so that one is read while the server works on another."""

import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

from backstory.importing.importer import Importer
from backstory.importing.outlines import digest_after
from backstory.importing.reading import SENT_AT_ONCE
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
            tasks = [pool.submit(import_family, family) for family in _families(importer, files)]
            for task in as_completed(tasks):
                yield from task.result()
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def size_of(file: Path) -> int:
    with suppress(OSError):  # It is reported when it is read.
        return file.stat().st_size
    return 0


def _families(importer: Importer, files: list[Path]) -> list[list[Path]]:
    """Files that may bear on each other go one after another: parents before subagents, and older copies first."""
    openings = importer.origins.survey(filter(importer.has_changed, files))
    families: defaultdict[object, list[tuple[int, float, Path]]] = defaultdict(list)
    for file, first in openings.items():
        eldest, depth = importer.origins.eldest(first.session, file)
        with suppress(OSError):  # It has gone since, which is reported when it is read.
            member = depth, file.stat().st_mtime, file
            families[digest_after(b"", first.record) if first.session.opening else eldest].append(member)
    related = [[file for *_, file in sorted(family)] for family in families.values()]
    placed = {file for family in related for file in family}
    return [*related, *([file] for file in files if file not in placed)]
