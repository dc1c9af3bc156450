"""Appends an application's messages to a session. It numbers them, and the rest is ingestion."""

import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime

from backstory.common.tidy import timestamp_of
from service.catalog import Db
from service.foundation.content import Json, canonical_json
from service.foundation.errors import RevisionConflict
from service.grants import Grant
from service.grants.merged_projects import allowed_projects
from service.sessions.access import claim_session
from service.sessions.events import Event, prepare_event, sha256_hex
from service.sessions.ingestion import Batch, commit_batch
from service.sessions.records import said_at
from service.sessions.sharing import Visibility, sharing_choices

EDITION = "messages"

# A retry takes the numbers and the time of its first arrival, so that ingestion finds it to be the same batch.
_PLACE = f"""
SELECT coalesce(earlier.received_at, now()) AS arrived_at, coalesce(earlier.sequences[1], 1 + (
    SELECT max(sequence) FROM events
    WHERE source_id = (SELECT id FROM sources WHERE session_id = %(session_id)s AND edition = '{EDITION}')
), 1) AS first_sequence
FROM (SELECT) request LEFT JOIN batches earlier
    ON (earlier.corpus, earlier.batch_id, earlier.namespace) = (%(corpus)s, %(batch_id)s, %(namespace)s)
"""


def add_messages(
    db: Db,
    grant: Grant,
    records: Sequence[Json],
    *,
    idempotency_key: str | None,
    redact: bool,
    session_id: str | None = None,
    project: str | None = None,
    metadata: Json | None = None,
) -> Json:
    """The session's lock is held from before they are numbered, so writers that race take turns."""
    batch_id = sha256_hex(canonical_json([EDITION, grant.principal, idempotency_key or uuid.uuid4().hex]))
    session_uid = session_id or batch_id[:32]
    projects = allowed_projects(db, grant, [project] if project else [], "project")
    is_private = not projects or sharing_choices(db, grant).get(projects[0]) == Visibility.PRIVATE
    started_at = min(filter(None, map(said_at, records)), default=None)
    session = claim_session(db, grant, session_uid, projects, started_at, private_if_new=is_private)
    place = db.one(_PLACE, session_id=session["id"], batch_id=batch_id, **grant.params)
    labels = {"harness": EDITION} | ({"metadata": metadata} if metadata else {})
    events = list(_events(session_uid, records, labels, project, redact=redact, **place))
    try:
        answer = commit_batch(db, session, Batch(batch_id, session_uid, EDITION, events))
    except RevisionConflict:
        raise RevisionConflict("Idempotency-Key: already used, for other messages.") from None
    return {"session_uid": session_uid, "event_ids": answer["accepted"]["event_ids"], "state": answer["state"]}


def _events(
    session_uid: str,
    records: Sequence[Json],
    labels: Json,
    project: str | None,
    *,
    redact: bool,
    first_sequence: int,
    arrived_at: datetime,
) -> Iterator[Event]:
    """They come from no file, so they have no bytes to point to."""
    for sequence, record in enumerate(records, first_sequence):
        sent = {"sequence": sequence, "byte_start": 0, "byte_end": 0, "project_id": project}
        record = {"timestamp": timestamp_of(arrived_at)} | record | labels
        yield prepare_event(session_uid, EDITION, sent | {"record": record}, redact=redact)
