"""Sends the part of one session that the server lacks."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future
from enum import Enum, auto

from backstory.client.answers import Ingested, Json
from backstory.errors import Refused
from backstory.importing.ledger import Checkpoint, Position
from backstory.importing.outgoing import encode
from backstory.transcripts.records import Record

Send = Callable[[str, str, str, list[Json]], Future[Ingested]]

MAX_BATCH_BYTES = 1_000_000  # The server takes 1 MiB, envelope included.
MAX_BATCH_EVENTS = 1000


class State(Enum):
    SENDING = auto()
    START_OVER = auto()
    ERASED = auto()


class Upload:
    """Is fed a session's records in order. It passes over those that the checkpoint covers, and batches the rest.

    Where the records turn out to differ from the checkpoint or from what the server holds, it moves the checkpoint
    back to the start and asks for the file to be read again.
    """

    def __init__(
        self, uid: str, position: Position, checkpoint: Checkpoint, send: Send, save: Callable[[Checkpoint], None]
    ) -> None:
        self.uid, self.position, self.checkpoint = uid, position, checkpoint
        self.state = State.SENDING
        self.added = 0
        self._batch_bytes = 0
        self._send, self._save = send, save
        self._batch: list[Json] = []
        self._batch_digest = hashlib.sha256()
        self._in_flight: tuple[Future[Ingested], Position] | None = None
        self._is_past_checkpoint = position == checkpoint.position

    def add(self, record: Record, byte_start: int, byte_end: int) -> bool:
        """Take the next record, and say whether it is one to send."""
        if self.state is not State.SENDING:
            return False
        encoded = encode(record)
        if not self._is_past_checkpoint:
            self.position = self.position.after(encoded)
            self._is_past_checkpoint = self.position == self.checkpoint.position
            return False
        event: Json = {
            "sequence": self.position.events + 1,
            "byte_start": byte_start,
            "byte_end": byte_end,
            "project_id": self.checkpoint.project,
        }
        envelope = encode(event)
        size = len(envelope) + len(',"record":,') + len(encoded)
        if self._batch_bytes + size > MAX_BATCH_BYTES or len(self._batch) == MAX_BATCH_EVENTS:
            self.send_batch()
        self.position = self.position.after(encoded)
        event["record"] = record
        self._batch.append(event)
        self._batch_digest.update(envelope + self.position.digest)
        self._batch_bytes += size
        return True

    def send_batch(self) -> None:
        """Send what has gathered, once the batch before it is confirmed. The next is read while it travels."""
        self.confirm()
        if self._batch and self.state is State.SENDING:
            generation = str(self.checkpoint.generation)
            # Named by its content, so that a batch sent twice is replayed and never conflicts with itself.
            self._batch_digest.update(encode([self.uid, generation]))
            answer = self._send(self._batch_digest.hexdigest(), self.uid, generation, self._batch)
            self._in_flight = answer, self.position
        self._batch, self._batch_digest, self._batch_bytes = [], hashlib.sha256(), 0

    def finish(self) -> None:
        """Wait for the last batch, which `send_batch` has sent."""
        self.confirm()
        if not self._is_past_checkpoint:
            # The file was cut back or rewritten. If it was only cut, the same generation still agrees with it.
            self._start_over(self.checkpoint.generation)

    def confirm(self) -> None:
        if not self._in_flight:
            return
        (future, position), self._in_flight = self._in_flight, None
        try:
            answer = future.result()
        except Refused as refusal:
            if refusal.error_class == "revision_conflict":
                self._start_over(self.checkpoint.generation + 1)
            elif refusal.error_class == "evidence_unavailable":
                self.state = State.ERASED
            else:
                raise
            return
        if answer["state"] == "committed":
            self.added += len(answer["accepted"]["event_ids"]) - len(answer["duplicates"])
        if answer["durable_through"] < position.events:  # The server has lost what came before.
            self._start_over(self.checkpoint.generation)
        else:
            self.checkpoint = self.checkpoint._replace(position=position)
            self._save(self.checkpoint)

    def _start_over(self, generation: int) -> None:
        self.state = State.START_OVER
        self._save(Checkpoint(self.checkpoint.project, generation))
