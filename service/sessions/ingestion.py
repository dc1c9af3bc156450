"""Commits a batch of events, together with the job that will index them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from service.catalog import Db, Row
from service.foundation.content import Json, canonical_json
from service.foundation.errors import NotFound, RevisionConflict
from service.grants import Grant
from service.grants.merged_projects import allowed_projects
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.sessions.access import ERASED, claim_session
from service.sessions.events import COLUMNS, Event, prepare_event, sha256_hex
from service.sessions.families import parent_to_join
from service.sessions.records import label
from service.sessions.sharing import Visibility, make_private
from service.sessions.store import describe_session

# A batch that is large, or old, is taken for part of an import, and lets live sessions go first.
LIVE_EVENTS = 40
LIVE_AGE = timedelta(hours=1)

_ENSURE_SOURCE = """
WITH found AS (
    SELECT id, durable_through FROM sources WHERE session_id = %(session_id)s AND edition = %(edition)s
), created AS (
    INSERT INTO sources (session_id, edition) SELECT %(session_id)s, %(edition)s
    WHERE NOT EXISTS (SELECT FROM found) RETURNING id, durable_through
)
TABLE found UNION ALL TABLE created
"""

_STORED = (
    "SELECT sequence, sent_hash FROM events WHERE source_id = %(source_id)s AND sequence = ANY(%(sequences)b::int8[])"
)

_RECORD_BATCH = """
INSERT INTO batches (corpus, batch_id, namespace, source_id, digest, sequences, chunked, archived)
VALUES (%(corpus)s, %(batch_id)s, %(namespace)s, %(source_id)s, %(digest)s, %(sequences)b::int8[],
        %(empty)s, %(empty)s)
ON CONFLICT (corpus, batch_id, namespace) DO NOTHING RETURNING id
"""

_IS_THE_BATCH = "corpus = %(corpus)s AND batch_id = %(batch_id)s AND namespace = %(namespace)s"
_BACKDATE = f"UPDATE batches SET received_at = %(received_at)s WHERE {_IS_THE_BATCH} RETURNING id"
_COUNT_REDACTIONS = """
UPDATE sources SET redactions = greatest(redactions, (%(counts)s::json ->> edition)::int8) WHERE session_id = %(id)s
"""
_EARLIER_BATCH = f"SELECT digest, sequences FROM batches WHERE {_IS_THE_BATCH}"

# The watermark moves only if the event after it has come, and then as far as the first gap.
_ADVANCE_SOURCE = """
UPDATE sources SET events = events + %(accepted)s, quarantined = quarantined + %(quarantined)s,
    redactions = redactions + %(redactions)s,
    durable_through = CASE WHEN %(moves)s THEN (
        SELECT sequence FROM (
            SELECT sequence, lead(sequence) OVER (ORDER BY sequence) AS following
            FROM events WHERE source_id = sources.id AND sequence > sources.durable_through ORDER BY sequence
        ) run WHERE following IS NULL OR following - 1 <> sequence LIMIT 1
    ) ELSE durable_through END
WHERE id = %(id)s RETURNING durable_through
"""


@dataclass(frozen=True)
class Batch:
    batch_id: str
    session_uid: str
    source_generation: str
    events: Sequence[Event]

    @classmethod
    def prepare(cls, envelope: Json, *, redact: bool) -> Self:
        """Hash and redact. This is most of ingestion's work, and it needs no connection or lock."""
        source = envelope["session_uid"], envelope["source_generation"]
        return cls(
            envelope["batch_id"], *source, [prepare_event(*source, sent, redact=redact) for sent in envelope["events"]]
        )

    @property
    def digest(self) -> str:
        return sha256_hex(
            canonical_json([self.session_uid, self.source_generation, [e.sent_hash for e in self.events]])
        )


def ingest(
    db: Db, grant: Grant, batch: Batch, *, visibility: str = Visibility.PROJECT, keep_visibility: bool = False
) -> Json:
    """Any refusal leaves the caller's transaction to be rolled back, so a refused batch writes nothing."""
    session = _claim(db, grant, batch, private=visibility == Visibility.PRIVATE, keep_visibility=keep_visibility)
    return {**commit_batch(db, session, batch), "visibility": Visibility.of(session)}


def _claim(db: Db, grant: Grant, batch: Batch, *, private: bool, keep_visibility: bool) -> Row:
    """A batch can make its session private, and never the reverse. A subagent is no wider than its parent."""
    named = {event.project_id for event in batch.events if event.project_id}
    projects = allowed_projects(db, grant, named, "events.project_id")
    narrows = private and not keep_visibility
    parent_uid = next(filter(None, (label(event.fields, "parent_session_uid") for event in batch.events)), None)
    if parent_uid and (parent := parent_to_join(db, grant, parent_uid)):
        if parent["erased_at"]:
            raise NotFound(ERASED)
        private = parent["private"] or narrows
        narrows = narrows or (parent["private"] and not keep_visibility)
    started_at = min(_times(batch.events), default=None)
    session = claim_session(db, grant, batch.session_uid, projects, started_at, private_if_new=private)
    # Subagents may have arrived before the first of their parent's own events.
    if (narrows and not session["private"]) or (session["private"] and not session["events"]):
        make_private(db, session)
    return session


def commit_batch(db: Db, session: Row, batch: Batch) -> Json:
    """Into a session that the caller has claimed."""
    source = db.one(_ENSURE_SOURCE, session_id=session["id"], edition=batch.source_generation)
    fresh = _fresh_events(db, source["id"], batch.events)
    identity = _identity(session, batch.batch_id)
    sequences = [event.sequence for event in fresh]
    row_id = db.value(
        _RECORD_BATCH, **identity, source_id=source["id"], digest=batch.digest, sequences=sequences, empty=not fresh
    )
    if row_id is None:
        earlier = db.one(_EARLIER_BATCH, **identity)
        if earlier["digest"] != batch.digest:
            raise RevisionConflict("This batch_id has already been used in this corpus, for other content.")
        return _answer(batch, "replayed", set(earlier["sequences"]), source["durable_through"])
    if not fresh:
        return _answer(batch, "committed", (), source["durable_through"])
    durable_through = _store(db, session, source, fresh)
    enqueue(db, session["corpus"], Work(Kind.CHUNK_BATCH, {"batch": row_id}, bulk=_is_bulk(fresh)))
    return _answer(batch, "committed", set(sequences), durable_through)


def note_batches_archived(db: Db, ids: Sequence[int]) -> None:
    db.execute("UPDATE batches SET archived = true WHERE id = ANY(%(ids)b::int8[]) AND NOT archived", ids=ids)


def backdate_batch(db: Db, session: Row, batch_id: str, received_at: str) -> int:
    """For a restored batch, whose undated events are dated by its first arrival. Return its row's id."""
    return int(db.value(_BACKDATE, received_at=received_at, **_identity(session, batch_id)))


def restore_redaction_counts(db: Db, session_id: int, by_edition: Json) -> None:
    db.execute(_COUNT_REDACTIONS, id=session_id, counts=canonical_json(by_edition))


def _identity(session: Row, batch_id: str) -> Json:
    return {"corpus": session["corpus"], "batch_id": batch_id, "namespace": session["namespace"]}


def _fresh_events(db: Db, source_id: int, events: Sequence[Event]) -> list[Event]:
    rows = db.rows(_STORED, source_id=source_id, sequences=[event.sequence for event in events])
    stored = {row["sequence"]: row["sent_hash"] for row in rows}
    for event in events:
        if stored.get(event.sequence, event.sent_hash) != event.sent_hash:
            raise RevisionConflict(f"The event at sequence {event.sequence} is already stored, with other content.")
    return [event for event in events if event.sequence not in stored]


def _store(db: Db, session: Row, source: Row, events: Sequence[Event]) -> int:
    db.copy("events", {"source_id": "int4", **COLUMNS}, ((source["id"], *event[: len(COLUMNS)]) for event in events))
    describe_session(db, session, events)
    accepted = sum(event.quarantine_reason is None for event in events)
    durable_through: int = db.value(
        _ADVANCE_SOURCE,
        id=source["id"],
        accepted=accepted,
        quarantined=len(events) - accepted,
        redactions=sum(event.redactions for event in events),
        moves=any(event.sequence == source["durable_through"] + 1 for event in events),
    )
    return durable_through


def _times(events: Sequence[Event]) -> list[datetime]:
    return [event.said_at for event in events if event.said_at]


def _is_bulk(events: Sequence[Event]) -> bool:
    now = datetime.now(UTC)
    return len(events) > LIVE_EVENTS or max(_times(events), default=now) < now - LIVE_AGE


def _answer(batch: Batch, state: str, first_brought: Collection[int], durable_through: int) -> Json:
    accepted = [event for event in batch.events if event.quarantine_reason is None]
    return {
        "batch_id": batch.batch_id,
        "session_uid": batch.session_uid,
        "source_generation": batch.source_generation,
        "state": state,
        "accepted": {
            "first_sequence": min((event.sequence for event in accepted), default=None),
            "last_sequence": max((event.sequence for event in accepted), default=None),
            "event_ids": [event.event_id for event in accepted],
        },
        "duplicates": [event.event_id for event in accepted if event.sequence not in first_brought],
        "rejected": [
            {"sequence": event.sequence, "event_id": event.event_id, "reason": event.quarantine_reason}
            for event in batch.events
            if event.quarantine_reason
        ],
        "durable_through": durable_through,
        "indexed": False,
    }
