"""Imports a file, and says what became of it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from backstory.client import Client
from backstory.errors import BackstoryError
from backstory.importing.coverage import stamp_of
from backstory.importing.destination import Destination, Rehearsal, Server, affects_every_file
from backstory.importing.joins import catch_up
from backstory.importing.ledger import Ledger, open_ledger
from backstory.importing.origins import Origins
from backstory.importing.reading import SENT_AT_ONCE, Reading, Setup
from backstory.importing.reports import FileReport
from backstory.importing.restoring import Restoring, is_an_export
from backstory.importing.sharing import present_id
from backstory.transcripts.source import NotATranscript


class Importer:
    def __init__(
        self, destination: Destination, ledger: Ledger, project: str | None = None, *, reread: bool = False
    ) -> None:
        self.destination, self.ledger, self.origins = destination, ledger, Origins()
        self._setup = Setup(
            destination, ledger, self.origins, project and present_id(project, destination.grant), reread
        )

    def has_changed(self, path: Path) -> bool:
        try:
            return self._setup.reread or not self.ledger.is_unchanged(
                path.resolve(), stamp_of(path), self._setup.project
            )
        except OSError:  # It is reported when it is read.
            return True

    def import_file(self, path: Path, advance: Callable[[int], None] = lambda _: None) -> FileReport:
        """Send what is new in the file. Raises only what would stop every other file too."""
        report = FileReport(path)
        try:
            if self.has_changed(path):
                self._import(path.resolve(), report, advance)
        except NotATranscript as error:
            report.outcome, report.error = "not_a_transcript", str(error)
        except OSError as error:
            report.outcome, report.error = "failed", f"it can't be read ({error.strerror})"
        except BackstoryError as error:
            if affects_every_file(error):
                raise
            report.outcome, report.error = "failed", str(error)
        return report

    def _import(self, path: Path, report: FileReport, advance: Callable[[int], None]) -> None:
        if is_an_export(path):
            if self._setup.project:
                raise BackstoryError("an export keeps its own projects, so it can't be imported with --project")
            Restoring(self.destination, path, report).send(advance)
            return
        # Taken before reading, so that whatever is written meanwhile counts as a change.
        stamp = stamp_of(path)
        reading = Reading(self._setup, path, report)
        reading.send(advance)
        report.outcome = reading.outcome()
        # The file needn't change for an opt-out to be lifted, or for a later reader to find something in it.
        if not reading.left_out and report.outcome not in ("empty", "erased"):
            self.ledger.note_file(path, stamp, self._setup.project)


@contextmanager
def importer_for(
    client: Client | None, project: str | None = None, *, dry_run: bool = False, reread: bool = False
) -> Iterator[Importer]:
    """Without a client, it is a dry run against a server that has nothing."""
    with ThreadPoolExecutor(SENT_AT_ONCE) as sender:
        destination = Destination() if not client else Rehearsal(client) if dry_run else Server(client, sender)
        if client and destination.grant:
            catch_up(client, destination.grant)
        with open_ledger(destination.identity, scratch=dry_run or not client) as ledger:
            _check_last_sent(ledger, destination)
            yield Importer(destination, ledger, project, reread=reread)


def _check_last_sent(ledger: Ledger, destination: Destination) -> None:
    """A server that was restored from a backup has lost what it was sent last, so the check starts there."""
    while sent := ledger.last_confirmed():
        uid, edition, events = sent
        if stored := destination.session(uid):
            watermarks = {source["source_generation"]: source["durable_through"] for source in stored["sources"]}
            if watermarks.get(edition, 0) >= events:
                return
        elif (standing := destination.standings([uid]).get(uid)) == "erased":
            ledger.note_erased(uid)
            continue
        elif standing:  # A token that may not read it has to take it on trust.
            return
        ledger.doubt(uid)
