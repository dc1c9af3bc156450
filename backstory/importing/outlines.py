"""A session in brief, for telling whether two readings of it say the same."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from backstory.common.records import Record
from backstory.importing.outgoing import encode, outgoing
from backstory.redaction import MARK
from backstory.transcripts.records import Session

# What was said. Other fields come and go with the readers, and make no record a different one.
SAID = ("kind", "timestamp", "speaker", "text", "tool_name", "tool_input", "tool_result")
ENDS_CHARS = 60


def digest_after(digest: bytes, record: Record) -> bytes:
    """Of the record before redaction, so that better rules change no digest."""
    return hashlib.sha256(digest + encode([record.get(name) for name in (*SAID, "title")])).digest()


class Gist(NamedTuple):
    """A redacted record, small enough to keep one for each of a file's."""

    digest: bytes
    heading: tuple[object, ...]
    head: str  # its first and last words that no secret has touched
    tail: str
    is_redacted: bool

    @classmethod
    def of(cls, record: Record) -> "Gist":
        words = str(record.get("text") or record.get("tool_result") or record.get("tool_input") or "")
        before, mark, _ = words.partition(MARK)
        # Older rules may have left a part of the secret, or of its line.
        after = words.rpartition(MARK)[2].partition("\n")[2] if mark else words
        head = (before.rpartition(" ")[0] if mark else before)[:ENDS_CHARS]
        digest = hashlib.sha256(encode([record.get(name) for name in SAID])).digest()[:16]
        return cls(digest, (record.get("kind"), record.get("timestamp")), head, after[-ENDS_CHARS:], bool(mark))

    def matches(self, other: "Gist") -> bool:
        """The two may have been redacted by different rules."""
        if self.digest == other.digest or not (self.is_redacted or other.is_redacted):
            return self.digest == other.digest
        heads_agree = self.head.startswith(other.head) or other.head.startswith(self.head)
        tails_agree = self.tail.endswith(other.tail) or other.tail.endswith(self.tail)
        return self.heading == other.heading and heads_agree and tails_agree


@dataclass
class Outline:
    session: Session
    digests: list[bytes] = field(default_factory=list)  # after each record
    first_reply: int | None = None  # the index of the first answer to the user
    last_time: datetime | None = None
    gists: list[list[Gist]] = field(default_factory=list)  # of what each record is sent as; none for a title
    _user_has_spoken: bool = False

    def add(self, record: Record, *, with_gist: bool) -> None:
        if self.first_reply is None and self._user_has_spoken and record["kind"] == "assistant_text":
            self.first_reply = len(self.digests)
        self._user_has_spoken |= record["kind"] == "user_text"
        self.digests.append(digest_after(self.digests[-1] if self.digests else b"", record))
        if "timestamp" in record:
            time = datetime.fromisoformat(record["timestamp"])
            self.last_time = max(time, self.last_time or time)
        if with_gist:
            self.gists.append(gists_of(record))


class Overlap(NamedTuple):
    """How far a file and a stored edition agree."""

    records: int  # how many of the file's records
    events: int  # how many of the edition's events
    is_whole_edition: bool
    is_whole_file: bool


def gists_of(record: Record) -> list[Gist]:
    return [] if record.get("kind") == "meta" else [Gist.of(piece) for piece in outgoing(dict(record))[0]]


def overlap(outline: Outline, stored: Iterable[Record]) -> Overlap:
    """Only what was said is compared. Where a reader puts titles and the like has changed before."""
    events = _Events(stored)
    agreed = 0
    for records, gists in enumerate(outline.gists):
        if events.upcoming is None:
            return Overlap(records, events.taken, is_whole_edition=True, is_whole_file=False)
        if not gists:
            events.skip_meta(only_one=True)
        for number, gist in enumerate(gists):
            events.skip_meta()
            if events.upcoming is None:  # An upload may have stopped between the pieces of a long message.
                return Overlap(records, agreed if number else events.taken, is_whole_edition=True, is_whole_file=False)
            if not gist.matches(gists_of(events.take())[0]):
                return Overlap(records, agreed, is_whole_edition=False, is_whole_file=False)
        agreed = events.taken
    events.skip_meta()
    return Overlap(len(outline.gists), events.taken, is_whole_edition=events.upcoming is None, is_whole_file=True)


class _Events:
    def __init__(self, records: Iterable[Record]) -> None:
        self._records = iter(records)
        self.upcoming = next(self._records, None)
        self.taken = 0

    def take(self) -> Record:
        record, self.upcoming = self.upcoming, next(self._records, None)
        self.taken += 1
        return record or {}

    def skip_meta(self, *, only_one: bool = False) -> None:
        while self.upcoming and self.upcoming.get("kind") == "meta":
            self.take()
            if only_one:
                return
