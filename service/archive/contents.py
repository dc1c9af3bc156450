"""What an object says: a header that names the session, then a line for each batch, with its events."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from service.catalog import Db, Row
from service.foundation.content import Json
from service.sessions.events import COLUMNS, Event
from service.sessions.ingestion import Batch, note_batches_archived
from service.sessions.sharing import Visibility

FORMAT = "backstory-archive/2"
# Its headers have no `visibility`, and its sessions no manifest. Tombstones are the same in both, and still name it.
FIRST_FORMAT = "backstory-archive/1"

_SESSION = """
SELECT *, (SELECT projects FROM shelves WHERE id = shelf_id),
       (SELECT json_object_agg(edition, redactions) FROM sources WHERE session_id = sessions.id) AS redactions
FROM sessions WHERE id = %(id)s
"""

_BATCH = """
SELECT batch_id, (SELECT edition FROM sources WHERE id = source_id) AS source_generation, digest, received_at,
       source_id, sequences
FROM batches WHERE id = %(id)s
"""

_EVENTS = f"""
SELECT {", ".join(COLUMNS)} FROM events WHERE source_id = %(source_id)s AND sequence = ANY(%(sequences)b::int8[])
ORDER BY sequence
"""

_REGISTER = """
INSERT INTO archive_objects VALUES (%(session_id)s, %(name)s, %(header)s, %(batches)b::int8[]) ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class SealedBatch(Batch):
    """Only the events that the batch was the first to bring, so its digest can't be worked out from them."""

    digest_as_sent: str

    @classmethod
    def from_line(cls, session_uid: str, line: Json) -> Self:
        events = [
            Event(
                **event | {"said_at": event["said_at"] and datetime.fromisoformat(event["said_at"])},
                fields={} if event["quarantine_reason"] else json.loads(event["record"]),
                redactions=0,
            )
            for event in line["events"]
        ]
        return cls(line["batch_id"], session_uid, line["source_generation"], events, line["digest"])

    @property
    def digest(self) -> str:
        return self.digest_as_sent


def lock_archive(db: Db, session_id: int) -> Row:
    """Whoever writes or removes a session's objects holds this. Returns the session as it then stands."""
    db.lock(f"archive of {session_id}")
    return db.one(_SESSION, id=session_id)


def identity_of(session: Row) -> Json:
    """All of a tombstone, and most of a header."""
    return {
        "format": FIRST_FORMAT,
        "session_uid": session["uid"],
        **{name: session[name] for name in ("corpus", "owner", "projects")},
    }


def header_of(session: Row) -> Json:
    return {
        **identity_of(session),
        "format": FORMAT,
        "visibility": Visibility.of(session).value,
        "started_at": session["started_at"].isoformat(),
        "redactions": session["redactions"] or {},
    }


def manifest_of(newest_header: Json, objects: int) -> Json:
    """What a restore must know even if the newest object is lost: that there was one, and who it said may see."""
    return {**newest_header, "objects": objects}


def object_lines(db: Db, header: Json, batch_ids: Sequence[int]) -> Iterator[Json]:
    """The same header and batches always give the same lines, which is how a lost object is written again."""
    yield header
    for batch in filter(None, (db.row(_BATCH, id=batch_id) for batch_id in batch_ids)):
        events = db.rows(_EVENTS, source_id=batch.pop("source_id"), sequences=batch.pop("sequences"))
        yield {**batch, "events": events}


def register_object(db: Db, session_id: int, name: str, header: Json, batch_ids: Sequence[int]) -> None:
    db.execute(_REGISTER, session_id=session_id, name=name, header=json.dumps(header), batches=batch_ids)
    note_batches_archived(db, batch_ids)
