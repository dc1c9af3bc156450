"""Imports a file, and says what became of it."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from backstory.client import Client
from backstory.errors import BackstoryError, Refused, Unreachable
from backstory.importing.destination import Destination, Nowhere, Server
from backstory.importing.ledger import Bookmark, Checkpoint, Ledger, Position, open_ledger
from backstory.importing.outgoing import outgoing
from backstory.importing.reports import FileReport, Outcome, SessionReport
from backstory.importing.upload import State, Upload
from backstory.machine.projects import recorded_project, storable_id
from backstory.transcripts.records import Session
from backstory.transcripts.source import BrokenFile, NotATranscript
from backstory.transcripts.transcript import Entry, Transcript

MAX_READINGS = 200  # Each reading rules out a generation that the file disagrees with.
SENT_AT_ONCE = 3
MAX_OPEN_UPLOADS = 16


def affects_every_file(error: Exception) -> bool:
    if isinstance(error, Refused):
        return error.retry != "never" or error.error_class == "unauthenticated"
    return isinstance(error, Unreachable)


class Importer:
    def __init__(self, destination: Destination, ledger: Ledger, project: str | None = None) -> None:
        self.destination, self.ledger, self.project = destination, ledger, project
        self.project_in = cache(recorded_project)

    def import_file(self, path: Path, advance: Callable[[int], None] = lambda _: None) -> FileReport:
        """Send what is new in the file. Raises only what would stop every other file too."""
        report = FileReport(path)
        try:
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
        # Taken before reading, so that whatever is written meanwhile counts as a change.
        status = path.stat()
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if self.ledger.is_unchanged(path, stamp, self.project):
            return
        bookmark = self.ledger.bookmark(path, self.project)
        if bookmark and not bookmark.transcript.source.has_only_grown():
            bookmark = None
        for _ in range(MAX_READINGS):
            reading = Reading(self, bookmark or Bookmark(Transcript(path), {}), report)
            if reading.send(advance):
                break
            bookmark = None
        else:
            raise BackstoryError("the server keeps refusing it as different from what it holds")
        # A folder can opt in again without the file changing.
        if not reading.has_opted_out:
            self.ledger.note_file(path, stamp, self.project, reading.bookmark)
        report.outcome = reading.outcome()


@contextmanager
def importer_for(client: Client | None, project: str | None = None, *, dry_run: bool = False) -> Iterator[Importer]:
    """Without a client, it is a dry run against a server that has nothing."""
    with ThreadPoolExecutor(SENT_AT_ONCE) as sender:
        server = Server(client, sender) if client else None
        with open_ledger(server.identity if server else "", scratch=dry_run or not server) as ledger:
            # A server that was restored from a backup has lost what it was sent last, so the check starts there.
            while server and (sent := ledger.last_confirmed()) and not server.holds(*sent):
                ledger.doubt(sent[0])
            yield Importer(server if server and not dry_run else Nowhere(), ledger, project)


class Reading:
    """One pass over a file, from a bookmark to its end."""

    def __init__(self, importer: Importer, bookmark: Bookmark, report: FileReport) -> None:
        self.bookmark = bookmark
        self.has_opted_out = False
        self._importer, self._report = importer, report
        self._uploads: dict[str, Upload | None] = {}
        self._open: dict[str, Upload] = {}
        self._travelling: deque[Upload] = deque()

    def send(self, advance: Callable[[int], None]) -> bool:
        """Send what is new, and say whether that settles the file or it has to be read again from the top."""
        self._report.problems, self._report.more_problems = [], 0
        try:
            for entry in self.bookmark.transcript.entries(self._report.note, advance):
                self._take(entry)
        except BrokenFile:
            self._finish()  # What came before the damage is worth having.
            raise
        return self._finish()

    def outcome(self) -> Outcome:
        sessions = self._report.sessions.values()
        if any(session.added for session in sessions):
            return "imported"
        if any(session.erased for session in sessions):
            return "erased"
        return "opted_out" if self.has_opted_out else "unchanged" if self.bookmark.positions else "empty"

    def _take(self, entry: Entry) -> None:
        project = entry.folder and self._importer.project_in(entry.folder, entry.remote)
        is_opted_out = bool(entry.folder) and project is None
        self.has_opted_out |= is_opted_out
        if entry.session.uid not in self._uploads:
            self._uploads[entry.session.uid] = None if is_opted_out else self._begin(entry.session, project)
        if is_opted_out or not (upload := self._uploads[entry.session.uid]):
            return
        self._keep_open(upload)
        if parent := entry.record.get("parent_session_uid"):
            entry.record["parent_session_uid"] = storable_id(parent)
        records, secrets = outgoing(entry.record)
        report = self._report.sessions[upload.uid]
        for record in records:
            if upload.add(record, entry.byte_start, entry.byte_end):
                report.offered[record["kind"]] += 1
                report.secrets, secrets = report.secrets + secrets, 0

    def _begin(self, session: Session, project: str | None) -> Upload:
        uid, ledger, chosen = storable_id(session.uid), self._importer.ledger, self._importer.project
        if session.parent and (parent := ledger.checkpoint(storable_id(session.parent))):
            project = parent.project
        # A session stays in the project where it began, though its folder may since have gone or gained a remote.
        checkpoint = ledger.checkpoint(uid) or Checkpoint(chosen or project)
        if chosen and chosen != checkpoint.project:
            checkpoint = Checkpoint(chosen, checkpoint.generation)
        earlier = self._report.sessions.get(uid)
        self._report.sessions[uid] = SessionReport(uid, checkpoint.project, added=earlier.added if earlier else 0)
        save = partial(ledger.note_checkpoint, uid, path=self.bookmark.transcript.source.path)
        position = self.bookmark.positions.get(uid, Position())
        return Upload(uid, position, checkpoint, self._importer.destination.send, save)

    def _keep_open(self, upload: Upload) -> None:
        """Bound the memory that a file of many sessions takes, by sending off the one that has been quiet longest."""
        self._open[upload.uid] = self._open.pop(upload.uid, upload)
        if len(self._open) > MAX_OPEN_UPLOADS:
            oldest = self._open.pop(next(iter(self._open)))
            oldest.send_batch()
            self._travelling.append(oldest)
        if len(self._travelling) > SENT_AT_ONCE:
            self._travelling.popleft().confirm()

    def _finish(self) -> bool:
        uploads = [upload for upload in self._uploads.values() if upload]
        for upload in uploads:
            upload.send_batch()
        for upload in uploads:
            upload.finish()
            report = self._report.sessions[upload.uid]
            report.added += upload.added
            report.erased = upload.state is State.ERASED
            self.bookmark.positions[upload.uid] = upload.position
        return all(upload.state is not State.START_OVER for upload in uploads)
