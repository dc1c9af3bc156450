"""Sends the part of one session that the server lacks."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future
from enum import Enum, auto

from backstory.client.answers import Ingested, Json
from backstory.errors import Refused
from backstory.importing.coverage import Coverage
from backstory.importing.destination import Batch, Destination
from backstory.importing.ledger import Checkpoint, Position
from backstory.importing.outgoing import encode, outgoing
from backstory.importing.outlines import digest_after
from backstory.importing.reports import SessionReport
from backstory.importing.sharing import Audience
from backstory.transcripts.transcript import Entry

MAX_BATCH_BYTES = 1_000_000  # The server takes 1 MiB, envelope included.
MAX_BATCH_EVENTS = 1000
# Readers say these once, until they change. The first release sent none, so its sessions get them as they go on.
LATER_LABELS = ("cwd", "branch", "automated")


class State(Enum):
    SENDING = auto()
    ASTRAY = auto()  # The file doesn't lead up to the checkpoint, or the server has lost what did.
    IN_CONFLICT = auto()  # The server has other records in the same places.
    ERASED = auto()


class Upload:
    """Is fed a session's records in order. It passes over those that the checkpoint covers, and batches the rest."""

    def __init__(
        self,
        report: SessionReport,
        checkpoint: Checkpoint,
        audience: Audience,
        destination: Destination,
        save: Callable[[Checkpoint], None],
    ) -> None:
        self.report, self.checkpoint, self.audience = report, checkpoint, audience
        self.state = State.ERASED if checkpoint.erased else State.SENDING
        self._destination, self._save = destination, save
        self._digest, self._opening = b"", b""
        self._events = checkpoint.position.events
        self._is_past_checkpoint = not self._events
        self._predates_labels = checkpoint.position.digest is None
        self._owed_labels: Json = {}
        self._batch: list[Json] = []
        self._batch_bytes = 0
        self._batch_digest = hashlib.sha256()
        self._position = checkpoint.position  # after the last record that is wholly in a batch
        self._in_flight: tuple[Future[Ingested], Position] | None = None

    def add(self, entry: Entry, *, is_covered: bool | None) -> None:
        """`is_covered` says whether its part of the file was sent before. If that's unknown, the digest has to tell."""
        if self.state is not State.SENDING:
            return
        self._digest = digest_after(self._digest, entry.record)
        self._opening = self._opening or self._digest
        if is_covered is None and not self._is_past_checkpoint:
            self._is_past_checkpoint = self._digest == self.checkpoint.position.digest
            return
        self._is_past_checkpoint = True
        if not is_covered:
            self._add_to_batch(entry._replace(record=self._owed_labels | entry.record) if self._owed_labels else entry)
            self._owed_labels = {}
        elif self._predates_labels:
            self._owed_labels |= {name: entry.record[name] for name in LATER_LABELS if name in entry.record}
        self._position = Position(self._events, self._digest)

    def send_batch(self) -> None:
        """Send what has gathered, once the batch before it is confirmed. The next is read while it travels."""
        self.confirm()
        if self._batch and self.state is State.SENDING:
            uid, edition = self.report.session_uid, self.checkpoint.edition
            # Named by its content, so that a batch sent twice is replayed and never conflicts with itself.
            self._batch_digest.update(encode([uid, edition]))
            batch = Batch(self._batch_digest.hexdigest(), uid, edition, self._batch)
            self._in_flight = self._destination.send(batch, self.audience), self._position
        self._batch, self._batch_digest, self._batch_bytes = [], hashlib.sha256(), 0

    def confirm(self, coverage: Coverage | None = None) -> None:
        if not self._in_flight:
            return
        (future, position), self._in_flight = self._in_flight, None
        try:
            answer = future.result()
        except Refused as refusal:
            states = {"revision_conflict": State.IN_CONFLICT, "evidence_unavailable": State.ERASED}
            if refusal.error_class not in states:
                raise
            self.state = states[refusal.error_class]
            return
        self.report.visibility = answer["visibility"]
        if answer["state"] == "committed":
            self.report.added += len(answer["accepted"]["event_ids"]) - len(answer["duplicates"])
        if answer["durable_through"] < position.events:
            self.state = State.ASTRAY
        else:
            self._advance(position, coverage)

    def finish(self, coverage: Coverage | None) -> None:
        """Wait for the last batch, which `send_batch` has sent. `coverage` is what has now been read of the file."""
        self.confirm(coverage)
        if self.state is State.SENDING and not self._is_past_checkpoint:
            self.state = State.ASTRAY
        if self.state is State.SENDING:
            self._advance(self._position, coverage)

    def _advance(self, position: Position, coverage: Coverage | None) -> None:
        self.checkpoint = self.checkpoint._replace(position=position, coverage=coverage, opening=self._opening)
        self._save(self.checkpoint)

    def _add_to_batch(self, entry: Entry) -> None:
        records, secrets = outgoing(entry.record)
        self.report.secrets += secrets
        place = {"byte_start": entry.byte_start, "byte_end": entry.byte_end, "project_id": self.checkpoint.project}
        for record in records:
            event = {"sequence": self._events + 1, **place, "record": record}
            encoded = encode(event)
            if self._batch_bytes + len(encoded) >= MAX_BATCH_BYTES or len(self._batch) == MAX_BATCH_EVENTS:
                self.send_batch()
            self._events += 1
            self._batch.append(event)
            self._batch_digest.update(encoded)
            self._batch_bytes += len(encoded) + len(",")
            self.report.offered[record["kind"]] += 1
