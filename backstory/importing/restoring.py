"""Reads back the file that `exporting` wrote. It sends what the server lacks, and changes nothing that is there."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TypeVar

from backstory.client.answers import Ingested, Json
from backstory.common.records import WRONG_SHAPE
from backstory.errors import BackstoryError, Refused
from backstory.importing.destination import Batch, Destination, affects_every_file
from backstory.importing.exporting import FORMAT, VERSION
from backstory.importing.outgoing import encode
from backstory.importing.outlines import gists_of
from backstory.importing.reading import SENT_AT_ONCE
from backstory.importing.reports import FileReport, SessionReport
from backstory.importing.sharing import Audience
from backstory.importing.upload import MAX_BATCH_BYTES, MAX_BATCH_EVENTS
from backstory.transcripts.source import BrokenFile, Source

RESTORED_AT_ONCE = 200
HEAD_BYTES = 64
# By kind of line, the part of the export that a token may be refused as a whole.
PARTS = {
    "memory": "memories of {scope}",
    "unlearned": "deleted lessons of {scope}",
    "erased_sessions": "erased sessions",
    "merged_projects": "merges into {into}",
    "sharing": "sharing of {project_id}",
    "promotions": "promotion {uid}",
}

Line = tuple[str, Json]
Item = TypeVar("Item")


class Differs(BackstoryError):
    """The server has another session under the same id."""


def is_an_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"{FORMAT}"'.encode() in file.read(HEAD_BYTES)


class Restoring:
    def __init__(self, destination: Destination, path: Path, report: FileReport) -> None:
        self._server, self._path, self._report = destination, path, report
        self._destination, self._user_hash = destination, ""  # as the end user whose lines are being read, if any
        self._travelling: deque[tuple[Future[Ingested], SessionReport]] = deque()
        self._exporter = ""
        self._refusals = 0

    def send(self, advance: Callable[[int], None]) -> None:
        try:
            for user_hash, theirs in groupby(self._lines(advance), key=lambda line: line[0]):
                self._user_hash = user_hash
                self._destination = self._server.for_exported_user(user_hash) if user_hash else self._server
                self._things(line for _, line in theirs)
        except WRONG_SHAPE as error:
            raise BrokenFile(f"it was changed since it was exported ({error!r})") from None
        finally:
            while self._travelling:
                self._confirm()
        if self._refusals:
            raise BackstoryError("some of it could not be restored")
        sessions = self._report.sessions.values()
        has_news = self._report.memories or self._report.decisions or any(session.is_news for session in sessions)
        self._report.outcome = "imported" if has_news else "unchanged"

    def _lines(self, advance: Callable[[int], None]) -> Iterator[tuple[str, Line]]:
        """Each comes with the hash of the end user whose it is, or with none."""
        for item in Source(self._path).items(_refuse_damage, advance):
            ((kind, content),) = item.value.items()
            if kind == FORMAT and content["version"] > VERSION:
                raise BrokenFile("it was exported by a later version of Backstory: upgrade this one")
            if kind == FORMAT:
                self._exporter = content["principal"]
            elif kind == "end":
                return
            elif kind != "end_user":
                yield content.pop("end_user", ""), (kind, content)
        raise BrokenFile("it is cut short: export again")

    def _things(self, lines: Iterator[Line]) -> None:
        for kind, of_kind in groupby(lines, key=lambda line: line[0] if line[0] in PARTS else "session"):
            contents = (content for _, content in of_kind)
            if kind == "session":
                for session, its_lines in _parts(of_kind, "session"):
                    with self._reporting(f"session {session['session_uid']}"):
                        self._session(session, its_lines)
            elif kind == "memory":
                self._report.memories += self._in_parts(
                    kind, self._renamed(contents), self._destination.restore_memories
                )
            else:
                decisions = filter(self._is_ours_to_choose, contents) if kind == "sharing" else self._renamed(contents)
                send = partial(self._destination.restore_decisions, kind)
                self._report.decisions += self._in_parts(kind, decisions, send)

    def _session(self, session: Json, lines: Iterator[Line]) -> None:
        uid, destination = session["session_uid"], self._destination
        standing = destination.standings([uid]).get(uid)
        listed_as = f"{self._user_hash}/{uid}" if self._user_hash else uid  # End users' ids are each one's own.
        report = self._report.sessions[listed_as] = SessionReport(listed_as, next(iter(session["project_ids"]), None))
        report.erased = standing == "erased"
        stored = destination.session(uid) if standing in ("held", "taken") else None
        if report.erased or (stored and standing == "taken"):  # A taken id is a teammate's, and theirs to send.
            return
        sources = stored["sources"] if stored else []
        watermarks = {source["source_generation"]: source["durable_through"] for source in sources}
        for edition, its_lines in _parts(lines, "edition"):
            events = (event for _, event in its_lines)
            name, held = edition["source_generation"], watermarks.get(edition["source_generation"], 0)
            if edition["session_uid"] != uid:
                raise BrokenFile(f"the line of the session {edition['session_uid']} is missing: export again")
            missing = _without_gaps(self._after(held, events, uid, name), held, edition["durable_through"])
            for batch in _batches(missing, MAX_BATCH_EVENTS):
                # Not before the records that the server has are known to be this session's.
                if not report.visibility:
                    self._describe(session, report)
                self._send(name, list(chain(*batch)), session, report)
        if not report.visibility:
            self._describe(session, report)

    def _describe(self, session: Json, report: SessionReport) -> None:
        for entries in list(_batches(session["working_memories"], MAX_BATCH_EVENTS)) or [[]]:
            answer = self._destination.restore_session(session | {"working_memories": entries})
            report.visibility = answer["visibility"]
            report.is_restored |= answer["is_new"] or answer["working_memories"] > 0

    def _after(self, held: int, events: Iterator[Json], uid: str, edition: str) -> Iterator[Json]:
        """Sent again, a record that the server redacted would conflict with itself. So they are compared here."""
        stored = self._destination.records(uid, edition) if held else iter(())
        previous = 0
        for event in events:
            if event["sequence"] <= previous:  # Lines are missing, and these may be another session's.
                raise BrokenFile(f"the events of the session {uid} are out of order: export again")
            if (previous := event["sequence"]) > held:
                yield event
            elif not _say_the_same(event["record"], next(stored, {})):
                raise Differs(f"the server has other records under this id, from event {event['sequence']} on")

    def _send(self, edition: str, events: list[Json], session: Json, report: SessionReport) -> None:
        # A session's batches go one after another, since the last title to arrive is the one that it keeps.
        while self._travelling and (len(self._travelling) >= SENT_AT_ONCE or self._travelling[-1][1] is report):
            self._confirm()
        uid = session["session_uid"]
        batch = Batch(hashlib.sha256(encode([uid, edition, events])).hexdigest(), uid, edition, events)
        report.offered.update(event["record"]["kind"] for event in events if event["record"])
        audience = Audience(session["visibility"], keep_visibility=False)
        self._travelling.append((self._destination.send(batch, audience), report))

    def _confirm(self) -> None:
        future, report = self._travelling.popleft()
        with self._reporting(f"session {report.session_uid}"):
            answer = future.result()
            report.visibility = answer["visibility"]
            if answer["state"] == "committed":
                report.added += len(answer["accepted"]["event_ids"]) - len(answer["duplicates"])

    @property
    def _importer(self) -> str:
        return self._server.grant["principal"] if self._server.grant else self._exporter

    def _renamed(self, items: Iterator[Json]) -> Iterator[Json]:
        """The exporter may have another name on this server."""
        names = ("author", "proposer", "decided_by", "revoked_by")
        for item in items:
            renamed = {name: self._importer for name in names if item.get(name) == self._exporter}
            yield item | renamed

    def _is_ours_to_choose(self, choice: Json) -> bool:
        """A teammate's export must not start sharing the importer's sessions."""
        if choice["visibility"] == "private" or self._importer == self._exporter:
            return True
        project = choice["project_id"]
        if self._server.grant and project not in self._server.grant["sharing"]:
            self._report.note(f"{self._exporter} shared {project}. To share yours: backstory share --project {project}")
        return False

    def _in_parts(self, kind: str, items: Iterator[Json], send: Callable[[list[Json]], int]) -> int:
        """Return how many were added. One part that the token can't write to must not keep the others out."""
        added, part_of = 0, PARTS[kind].format_map
        for batch in _batches(items, RESTORED_AT_ONCE):
            try:
                added += send(batch)
            except Refused as refusal:
                if affects_every_file(refusal):
                    raise
                for part in dict.fromkeys(map(part_of, batch)):
                    with self._reporting(part):
                        added += send([item for item in batch if part_of(item) == part])
        return added

    @contextmanager
    def _reporting(self, part: str) -> Iterator[None]:
        try:
            yield
        except (Refused, Differs) as error:
            if affects_every_file(error):
                raise
            self._refusals += 1
            self._report.note(f"{part}: {error}")


def _refuse_damage(problem: str) -> None:
    """If a private session's own line were passed over, its records would be taken for those of the one before."""
    raise BrokenFile(f"{problem}: export again")


def _parts(lines: Iterable[Line], heading: str) -> Iterator[tuple[Json, Iterator[Line]]]:
    """Yield each line of the kind `heading`, with the lines up to the next."""
    headings = 0

    def number(line: Line) -> int:
        nonlocal headings
        headings += line[0] == heading
        return headings

    for _, part in groupby(lines, key=number):
        yield next(part)[1], part  # noqa: B031 (the rest of the group is what is meant)


def _without_gaps(events: Iterable[Json], held: int, durable_through: int) -> Iterator[list[Json]]:
    """Quarantined records are not exported. Each event comes with empty ones in the place of any before it."""
    for event in events:
        gap = range(held + 1, min(event["sequence"], durable_through + 1))
        empty = {"byte_start": 0, "byte_end": 0, "project_id": None, "record": None}
        yield [*({"sequence": sequence, **empty} for sequence in gap), event]
        held = event["sequence"]


def _batches(items: Iterable[Item], most: int) -> Iterator[list[Item]]:
    batch: list[Item] = []
    room = MAX_BATCH_BYTES
    for item in items:
        size = len(encode(item)) + len(",")
        if batch and (size > room or len(batch) == most):
            yield batch
            batch, room = [], MAX_BATCH_BYTES
        batch.append(item)
        room -= size
    if batch:
        yield batch


def _say_the_same(record: Json, stored: Json) -> bool:
    """Either may have been redacted again since."""
    if record == stored or record["kind"] == stored.get("kind") == "meta":
        return True
    gists, stored_gists = gists_of(record), gists_of(stored)
    return bool(gists and stored_gists) and gists[0].matches(stored_gists[0])
