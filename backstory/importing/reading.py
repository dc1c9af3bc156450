"""Reads one file, and feeds each of its sessions to an upload."""

import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backstory.common.editions import OLDER_COPY
from backstory.errors import BackstoryError
from backstory.importing.coverage import Coverage
from backstory.importing.destination import Destination
from backstory.importing.editions import realign
from backstory.importing.ledger import Checkpoint, Ledger, Position
from backstory.importing.naming import Naming
from backstory.importing.origins import Origins
from backstory.importing.outlines import Outline
from backstory.importing.reports import FileReport, Outcome, SessionReport
from backstory.importing.sharing import audience_for, granted_project, present_id
from backstory.importing.upload import State, Upload
from backstory.machine.projects import Place, Sharing, storable_id
from backstory.transcripts.plain import Plain
from backstory.transcripts.source import BrokenFile
from backstory.transcripts.transcript import Entry, Transcript

MAX_PASSES = 200  # With a token that can't read, each pass rules out only one edition.
SENT_AT_ONCE = 3
MAX_OPEN_UPLOADS = 16


class Setup(NamedTuple):
    """What holds for every file of an import."""

    destination: Destination
    ledger: Ledger
    origins: Origins
    project: str | None  # as chosen by the user
    reread: bool  # offer everything again, as today's readers make it


class Reading:
    """A file is read from its top each time. Saving a reader's place would leave its text on disk, to gain little."""

    def __init__(self, setup: Setup, path: Path, report: FileReport) -> None:
        self._setup, self._path, self._report = setup, path, report
        self.left_out: set[str] = set()  # the sessions of which something was said in a folder that has opted out
        self._modified = path.stat().st_mtime_ns
        self._outlines = cache(self._outline_file)
        self._naming = Naming(path, setup.project, self._outlines, setup.ledger, setup.destination)
        self._begins, self._is_all = cache(lambda sent: sent.begins(path)), cache(lambda sent: sent.is_all_of(path))
        # By the name that the file gives a session. None stands for one of which nothing more is to be sent.
        self._uploads: dict[str, Upload | None] = {}
        self._sent_until: dict[str, int | None] = {}
        self._realigned: dict[str, Checkpoint] = {}
        self._open: dict[str, Upload] = {}
        self._travelling: deque[Upload] = deque()

    def send(self, advance: Callable[[int], None]) -> None:
        for _ in range(MAX_PASSES):
            damage = self._pass(advance)
            if self._settle():
                if damage:  # What came before it was worth having.
                    raise damage
                return
        raise BackstoryError("the server keeps refusing it as different from what it holds")

    def outcome(self) -> Outcome:
        sessions = self._report.sessions.values()
        if any(session.added for session in sessions):
            return "imported"
        if any(session.erased for session in sessions):
            return "erased"
        return "opted_out" if self.left_out else "unchanged" if sessions else "empty"

    def _pass(self, advance: Callable[[int], None]) -> BrokenFile | None:
        self._report.problems, self._report.more_problems = [], 0
        transcript, damage, coverage = Transcript(self._path), None, None
        source, is_in_lines = transcript.source, False
        try:
            for entry in transcript.entries(self._report.note, advance):
                self._take(entry, source.offset)
                is_in_lines = entry.byte_end > 0
            if not transcript.is_from_a_database:
                coverage = Coverage(source.offset, source.checksum) if is_in_lines else self._whole_file()
        except BrokenFile as error:
            damage = error
        uploads = {name: upload for name, upload in self._uploads.items() if upload}
        for upload in uploads.values():
            upload.send_batch()
        for name, upload in uploads.items():
            # What was left out is not covered: it is due if the opt-out is lifted.
            upload.finish(None if name in self.left_out else coverage)
        return damage

    def _whole_file(self) -> Coverage | None:
        """For a document, which can't be continued by position. It has to be the one that was just read."""
        coverage = Coverage.of(self._path)
        return coverage if self._path.stat().st_mtime_ns == self._modified else None

    def _take(self, entry: Entry, offset: int) -> None:
        name, origins = entry.session.uid, self._setup.origins
        if name not in self._uploads:
            self._uploads[name] = self._begin(entry)
        if origins.is_left_out(entry):
            self.left_out.add(name)
        elif upload := self._uploads[name]:
            place = origins.place_of(entry.folder, entry.remote) if entry.folder else None
            if place and place.sharing == "refused":
                upload.audience = audience_for(place.project, place.sharing, None)
            if parent := entry.record.get("parent_session_uid"):
                entry.record["parent_session_uid"] = storable_id(parent)
            if upload.checkpoint.edition.startswith(OLDER_COPY):
                entry.record.pop("title", None)  # The session keeps the newer one's.
            self._keep_open(name, upload)
            # An entry may come from another file that this one builds on, which the offset in this one tells.
            until = self._sent_until[name]
            upload.add(entry, is_covered=None if until is None else min(entry.byte_start, offset) < until)

    def _begin(self, first: Entry) -> Upload | None:
        setup, name = self._setup, first.session.uid
        if (places := setup.origins.places_of(first, self._path)) is None:
            self.left_out.add(name)
            return None
        uid = self._naming.uid_of(first.session) if first.record.get("harness") == Plain.harness else storable_id(name)
        checkpoint = self._realigned.get(name) or self._checkpoint_for(uid, first, places)
        self._sent_until[name] = self._sent_before(checkpoint.coverage, first)
        earlier = self._report.sessions.get(uid)
        report = self._report.sessions[uid] = SessionReport(
            uid, checkpoint.project, added=earlier.added if earlier else 0
        )
        audience = audience_for(checkpoint.project, self._sharing(places), setup.destination.grant)
        if places and places[0].join and checkpoint.project in places[0].join:
            self._report.joins.add(places[0].join)

        def save(reached: Checkpoint) -> None:
            if not reached.edition.startswith(OLDER_COPY):  # The notes stay with the edition that goes on growing.
                setup.ledger.note_checkpoint(uid, reached._replace(path=self._path, modified=self._modified))

        return Upload(report, checkpoint, audience, setup.destination, save)

    def _checkpoint_for(self, uid: str, first: Entry, places: list[Place]) -> Checkpoint:
        ledger, chosen = self._setup.ledger, self._setup.project
        if first.session.parent and (parent := ledger.checkpoint(storable_id(first.session.parent))):
            project = parent.project
        else:
            project = granted_project(places[0], self._setup.destination.grant) if places else None
        # A session stays in the project where it began, though its folder may since have been given another.
        checkpoint = ledger.checkpoint(uid) or Checkpoint(chosen or project)
        is_elsewhere = chosen and chosen != present_id(checkpoint.project or "", self._setup.destination.grant)
        if is_elsewhere or self._setup.reread:
            project = chosen if is_elsewhere else checkpoint.project
            checkpoint = checkpoint._replace(project=project, position=Position(), coverage=None)
        return checkpoint._replace(erased=True) if self._naming.is_erased(uid) else checkpoint

    def _sharing(self, places: list[Place]) -> Sharing:
        if any(place.sharing == "refused" for place in places):
            return "refused"
        return "chosen" if self._setup.project else places[0].sharing if places else "unsaid"

    def _keep_open(self, name: str, upload: Upload) -> None:
        """Bound the memory that a file of many sessions takes, by sending off the one that has been quiet longest."""
        self._open[name] = self._open.pop(name, upload)
        if len(self._open) > MAX_OPEN_UPLOADS:
            oldest = self._open.pop(next(iter(self._open)))
            oldest.send_batch()
            self._travelling.append(oldest)
        if len(self._travelling) > SENT_AT_ONCE:
            self._travelling.popleft().confirm()

    def _settle(self) -> bool:
        """Say whether the file is done. Otherwise, prepare another pass for the sessions that disagreed."""
        setup, uploads = self._setup, self._uploads
        self._uploads, self._open = dict.fromkeys(uploads), {}
        self._outlines.cache_clear()  # The file may have grown.
        for name, upload in uploads.items():
            if not upload or upload.state is State.SENDING:
                continue
            uid = upload.report.session_uid
            if upload.state is State.ERASED or setup.destination.standings([uid]).get(uid) == "erased":
                upload.report.erased = True
                setup.ledger.note_erased(uid)
            elif onward := self._realign(name, upload):
                self._realigned[name] = onward
                del self._uploads[name]
        return len(self._uploads) == len(uploads)

    def _realign(self, name: str, upload: Upload) -> Checkpoint | None:
        setup, outline = self._setup, self._outlines(True).get(name)
        wishes = {"project_is_chosen": bool(setup.project), "reread": setup.reread}
        onward = realign(upload, outline, self._path, setup.destination, **wishes) if outline else None
        return onward and onward._replace(path=upload.checkpoint.path, modified=upload.checkpoint.modified)

    def _sent_before(self, sent: Coverage | None, first: Entry) -> int | None:
        """How far into the file its session was sent, if the file still bears that out."""
        if sent and first.byte_end and self._begins(sent):
            return sent.size
        return sys.maxsize if sent and self._is_all(sent) else None

    def _outline_file(self, with_gists: bool) -> dict[str, Outline]:
        outlines: dict[str, Outline] = {}
        with suppress(BrokenFile):  # It is reported by the pass that sends.
            for entry in Transcript(self._path).entries(lambda _: None):
                if not self._setup.origins.is_left_out(entry):
                    outline = outlines.get(entry.session.uid) or Outline(entry.session)
                    outlines[entry.session.uid] = outline
                    outline.add(entry.record, with_gist=with_gists)
        return outlines
