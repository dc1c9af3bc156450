"""Lets a search find the messages that its caller has only just added."""

import time

from service.catalog.reader import Reader
from service.grants import Grant
from service.sessions.messages import EDITION

# Counted from the messages' arrival, so workers that are behind or down slow only the searches of that moment.
PATIENCE_SECONDS = 2
PAUSE_SECONDS = 0.01

_RECENT = "now() - %(seconds)s::float8 * interval '1 second'"
_IS_BEING_INDEXED = f"""
SELECT 1 FROM sessions session, LATERAL (
    SELECT source_id, sequences, chunked FROM batches WHERE received_at > {_RECENT} AND NOT archived
        AND source_id = (SELECT id FROM sources WHERE session_id = session.id AND edition = '{EDITION}') OFFSET 0
) batch
WHERE unflushed_since > {_RECENT} AND corpus || '' = %(corpus)s AND owner = %(principal)s AND (NOT chunked OR (
    SELECT 1 FROM passages passage, LATERAL (
        SELECT FROM embedding_queue WHERE passage_id = passage.id AND generation_id = (
            SELECT id FROM generations WHERE corpus = %(corpus)s AND active AND NOT paused AND error IS NULL
        ) LIMIT 1
    ) waiting WHERE source_id = batch.source_id AND sequence = ANY(sequences) LIMIT 1
) IS NOT NULL) LIMIT 1
"""


def wait_for_own_messages(reader: Reader, grant: Grant, deadline_factor: float) -> None:
    seconds = PATIENCE_SECONDS * deadline_factor
    deadline = time.monotonic() + seconds
    while reader.db.value(_IS_BEING_INDEXED, seconds=seconds, **grant.params) and time.monotonic() < deadline:
        with reader.waiting():
            time.sleep(PAUSE_SECONDS)
