"""Reads a transcript of any format, which is recognised from the content."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from backstory.common.records import WRONG_SHAPE, Record
from backstory.common.tidy import tidy, timestamp_of
from backstory.transcripts.databases import tables_in
from backstory.transcripts.labels import Labels
from backstory.transcripts.own_output import OwnOutput
from backstory.transcripts.readers import READERS
from backstory.transcripts.records import Reader, Session
from backstory.transcripts.source import Item, NotATranscript, Report, Source

ITEMS_TO_RECOGNISE_BY = 100
UNKNOWN_FORMAT = "it is in no format that Backstory reads"


class Entry(NamedTuple):
    session: Session
    record: Record
    byte_start: int
    byte_end: int
    folder: str | None
    remote: str | None


class Transcript:
    """Keeps its place: while a JSON file has only grown, `entries` can be called again for what is new."""

    def __init__(self, path: Path) -> None:
        self.source = Source(path)
        self.is_from_a_database = False  # The file's own bytes then say nothing of how far it has been read.
        self._reader: Reader | None = None
        self._labels: defaultdict[Session, Labels] = defaultdict(Labels)
        self._own_output = OwnOutput()

    def entries(self, report: Report, advance: Callable[[int], None] = lambda _: None) -> Iterator[Entry]:
        """Yield the file's records in order. `report` is told of each part that can't be read."""
        path, tables = self.source.path, tables_in(self.source.path)
        for kind in READERS:
            if (items := kind.stored_items(path, tables)) is not None:
                self.is_from_a_database, reader = True, kind(path)
                for item in items:
                    advance(0)
                    yield from self._entries_in(item, reader, report)
                return
        if tables:
            raise NotATranscript(UNKNOWN_FORMAT)
        yield from self._entries_in_json(report, advance)

    def _entries_in_json(self, report: Report, advance: Callable[[int], None]) -> Iterator[Entry]:
        items = self.source.items(lambda problem: (report if self._reader else hold)(problem), advance)
        # Until the format is known, a problem could be with a file that is none of our business.
        problems: list[str] = []
        opening: list[Item] = []

        def hold(problem: str) -> None:
            problems.append(problem)
            if len(problems) > ITEMS_TO_RECOGNISE_BY:
                raise NotATranscript(f"{UNKNOWN_FORMAT}: {problems[0]}")

        for item in () if self._reader else islice(items, ITEMS_TO_RECOGNISE_BY):
            opening.append(item)
            if reader := next((reader for reader in READERS if reader.recognises(item.value)), None):
                self._reader = reader(self.source.path)
                yield from self._earlier_entries(item, self._reader, report)
                break
        if not self._reader:
            if opening or problems:
                raise NotATranscript(": ".join([UNKNOWN_FORMAT, *problems[:1]]))
            return
        for problem in problems:
            report(problem)
        for item in chain(opening, items):
            yield from self._entries_in(item, self._reader, report)

    def _earlier_entries(self, first: Item, reader: Reader, report: Report) -> Iterator[Entry]:
        files = []
        with reader.reporting():
            files = reader.earlier_files(first.value)
        for problem in _taken(reader.problems):
            report(first.place + problem)
        for file in files:

            def report_there(problem: str, name: str = file.name) -> None:
                report(f"in {name}, {problem}")

            for item in Source(file).items(report_there, lambda _: None):
                yield from self._entries_in(item, reader, report_there)

    def _entries_in(self, item: Item, reader: Reader, report: Report) -> Iterator[Entry]:
        try:  # A context manager for every line would slow the reading of a large history.
            yield from self._read(item, reader)
        except WRONG_SHAPE as error:
            reader.note_wrong_shape(error)
        for problem in reader.problems and _taken(reader.problems):
            report(item.place + problem)

    def _read(self, item: Item, reader: Reader) -> Iterator[Entry]:
        for raw_record in reader.read(item.value):
            session = reader.session
            if not (record := self._worth_keeping(tidy(raw_record), session)):
                continue
            record |= self._labels[session].due(reader)
            try:
                record |= {"timestamp": timestamp_of(reader.time)} if reader.time else {}
            except ValueError:
                reader.problems.append(
                    f" is kept without its time, {str(reader.time)[:40]!r}: use ISO 8601 or an epoch"
                )
            folder, remote = (str(name) if name else None for name in (reader.folder, reader.remote))
            yield Entry(session, record, item.byte_start, item.byte_end, folder, remote)

    def _worth_keeping(self, record: Record, session: Session) -> Record | None:
        match record["kind"]:
            case "meta":
                return record if self._labels[session].is_news(record) else None
            case "tool_call":
                return self._own_output.kept_of_call(record)
            case "tool_result":
                return self._own_output.kept_of_result(record)
            case "user_text" if session.parent:
                record["kind"] = "system_text"  # It is the parent agent that prompts a subagent.
        record["text"] = record["text"].strip()
        return record if record["text"] else None


def _taken(problems: list[str]) -> list[str]:
    taken, problems[:] = list(dict.fromkeys(problems)), []
    return taken
