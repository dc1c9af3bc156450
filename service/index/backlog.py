"""The embedding queue. A passage joins it in the transaction that stores the passage, so none can be missed."""

from collections.abc import Sequence
from datetime import datetime

from service.catalog import Db, Row
from service.foundation.errors import ForbiddenScope
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind

# Struck this often, a text counts as refused: search no longer waits for it, and it is tried once an hour.
STRIKES_TO_REFUSE = 3
MOST_PASSED_OVER = 10_000  # entries of sessions that are being moved or erased
DUE_AGAIN = f"(strikes < {STRIKES_TO_REFUSE} OR struck_at < now() - interval '1 hour')"

# Whether the row `generation` may embed what lies on the row `shelf`.
COVERS = """(generation.corpus = shelf.corpus AND (
    '*' = ANY(generation.projects) OR (shelf.projects <> '{}' AND shelf.projects <@ generation.projects)
))"""

_ENQUEUE = f"""
WITH queued AS (
    INSERT INTO embedding_queue (passage_id, generation_id, shelf_id)
    SELECT added.id, generation.id, shelf.id
    FROM shelves shelf JOIN generations generation ON {COVERS}, unnest(%(ids)s::bigint[]) added (id)
    WHERE shelf.id = %(shelf_id)s
        AND (SELECT 1 FROM vectors WHERE (passage_id, generation_id) = (added.id, generation.id)) IS NULL
    ON CONFLICT DO NOTHING RETURNING generation_id
)
SELECT DISTINCT generation_id FROM queued
"""

_ENQUEUE_MISSING = f"""
INSERT INTO embedding_queue (passage_id, generation_id, shelf_id)
SELECT passage.id, generation.id, shelf.id
FROM generations generation JOIN shelves shelf ON {COVERS} JOIN passages passage ON passage.shelf_id = shelf.id
WHERE generation.id = %(id)s
    AND (SELECT 1 FROM vectors WHERE (passage_id, generation_id) = (passage.id, generation.id)) IS NULL
ON CONFLICT DO NOTHING
"""

_OUTSIDE_GRANT = f"""
SELECT count(*) FROM embedding_queue entry
JOIN generations generation ON generation.id = entry.generation_id JOIN shelves shelf ON shelf.id = entry.shelf_id
WHERE generation.id = %(id)s AND NOT {COVERS}
"""

# Newest first, so that a live session doesn't wait behind an import; what has failed goes last.
# The session's own shelf is checked, not the entry's: it may just have gained a project, or been erased.
# Each lookup stands behind a LIMIT, so that the plan doesn't depend on what the tables held when it was made.
_NEXT = f"""
SELECT entry.passage_id, entry.suspect, passage.chunk_id, passage.voice, passage.text
FROM (
    SELECT * FROM embedding_queue WHERE generation_id = %(id)s AND NOT waived
        AND (strikes = 0 OR struck_at < %(struck_before)s AND {DUE_AGAIN})
    ORDER BY strikes, suspect, passage_id DESC LIMIT %(limit)s + {MOST_PASSED_OVER}
) entry,
LATERAL (SELECT * FROM passages WHERE id = entry.passage_id LIMIT 1) passage
LEFT JOIN LATERAL (SELECT shelf_id, erased_at FROM sessions WHERE id = passage.session_id LIMIT 1) session ON true
WHERE session.erased_at IS NULL AND (
    SELECT {COVERS} FROM shelves shelf, generations generation
    WHERE shelf.id = coalesce(session.shelf_id, passage.shelf_id) AND generation.id = entry.generation_id
)
ORDER BY entry.strikes, entry.suspect, entry.passage_id DESC LIMIT %(limit)s
"""

_ENTRIES = "generation_id = %(id)s AND passage_id = ANY(%(ids)s::bigint[])"

_SIZE = f"""
SELECT count(*) AS pending, coalesce(date_part('epoch', now() - min(enqueued_at)), 0) AS age_seconds
FROM embedding_queue WHERE generation_id = ANY(%(ids)s::int[]) AND strikes < {STRIKES_TO_REFUSE} AND NOT waived
"""


def lock_corpus(db: Db, corpus: str, *, shared: bool) -> None:
    """Writers of passages share this lock. Changing the generations takes it alone, so no passage slips between."""
    db.lock(f"index {corpus}", shared=shared)


def enqueue_passages(db: Db, corpus: str, shelf_id: int, passage_ids: Sequence[int]) -> None:
    """Queue them for each generation that covers their shelf and has no vector for them."""
    for generation_id in sorted(db.column(_ENQUEUE, shelf_id=shelf_id, ids=passage_ids)):
        request_embedding(db, corpus, generation_id)


def request_embedding(db: Db, corpus: str, generation_id: int, *, delay: float = 0) -> None:
    payload = {"generation_id": generation_id}
    # A delayed job has a key of its own, or the next message would wait with it. Neither is awaited, since `status`
    # counts the entries themselves.
    key = f"{generation_id} {delay}"
    enqueue(db, corpus, Work(Kind.EMBED_BACKLOG, payload, awaited=False, coalescing_key=key, delay=delay))


def enqueue_missing(db: Db, generation_id: int) -> None:
    db.execute(_ENQUEUE_MISSING, id=generation_id)


def refuse_work_outside_grant(db: Db, generation_id: int) -> None:
    if outside := db.value(_OUTSIDE_GRANT, id=generation_id):
        raise ForbiddenScope(
            f"BACKSTORY_EMBED_PROJECTS leaves out {outside} passages that this generation has queued; "
            "restore its grant, or name a new generation."
        )


def next_entries(db: Db, generation_id: int, *, limit: int, struck_before: datetime | None) -> list[Row]:
    return db.rows(_NEXT, id=generation_id, limit=limit, struck_before=struck_before)


def take_entries(db: Db, generation_id: int, passage_ids: Sequence[int]) -> dict[int, int]:
    """Remove them, and return the shelf of each that was still queued."""
    statement = f"DELETE FROM embedding_queue WHERE {_ENTRIES} RETURNING passage_id, shelf_id"
    return {row["passage_id"]: row["shelf_id"] for row in db.rows(statement, id=generation_id, ids=passage_ids)}


def suspect_entries(db: Db, generation_id: int, passage_ids: Sequence[int]) -> None:
    db.execute(f"UPDATE embedding_queue SET suspect = true WHERE {_ENTRIES}", id=generation_id, ids=passage_ids)


def strike_entries(db: Db, generation_id: int, passage_ids: Sequence[int], error: str) -> None:
    statement = f"""
        UPDATE embedding_queue
        SET strikes = least(strikes + 1, {STRIKES_TO_REFUSE}), struck_at = now(), error = %(error)s
        WHERE {_ENTRIES}"""
    db.execute(statement, id=generation_id, ids=passage_ids, error=error)


def backlog_size(db: Db, generation_ids: Sequence[int]) -> Row:
    """`pending`, and the `age_seconds` of the oldest."""
    return db.one(_SIZE, ids=generation_ids)
