"""The embedding queue. A passage joins it in the transaction that stores the passage, so none can be missed.

This is the only module that writes `embedding_queue`. An entry leaves it in exchange for a vector. Until then it may be
*suspect* (it was in a batch that failed), have *strikes* (the provider turned down this very text), or be *waived* (an
admin has chosen to do without its vector).
"""

from collections.abc import Sequence
from datetime import datetime

from backstory.common.counting import counted
from service.catalog import Db, Row
from service.foundation.errors import ForbiddenScope
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind

# With this many strikes a text counts as refused: search no longer waits for it, and it is tried once an hour.
STRIKES_TO_REFUSE = 3
MOST_PASSED_OVER = 10_000  # how far a batch looks past the entries of sessions that are being moved or erased
DUE_AGAIN = f"(strikes < {STRIKES_TO_REFUSE} OR struck_at < now() - interval '1 hour')"

# Whether the row `generation` may embed what lies on the row `shelf`.
COVERS = """(generation.corpus = shelf.corpus AND (
    '*' = ANY(generation.projects) OR (shelf.projects <> '{}' AND shelf.projects <@ generation.projects)
))"""

# Whether a row's `generation_id` names a generation that may not embed what lies on the shelf `%(shelf_id)s`.
NOT_COVERING_SHELF = f"""generation_id NOT IN (
    SELECT generation.id FROM generations generation JOIN shelves shelf ON {COVERS} WHERE shelf.id = %(shelf_id)s
)"""

_ENQUEUE = f"""
WITH queued AS (
    INSERT INTO embedding_queue (passage_id, generation_id, shelf_id)
    SELECT added.id, generation.id, shelf.id
    FROM shelves shelf JOIN generations generation ON {COVERS}, unnest(%(ids)s::bigint[]) added (id)
    WHERE shelf.id = %(shelf_id)s AND (SELECT needs_vector FROM passages WHERE id = added.id)
        AND (SELECT 1 FROM vectors WHERE (passage_id, generation_id) = (added.id, generation.id)) IS NULL
    ON CONFLICT DO NOTHING RETURNING generation_id
)
SELECT DISTINCT generation_id FROM queued
"""

_ENQUEUE_MISSING = f"""
INSERT INTO embedding_queue (passage_id, generation_id, shelf_id)
SELECT passage.id, generation.id, shelf.id
FROM generations generation JOIN shelves shelf ON {COVERS} JOIN passages passage ON passage.shelf_id = shelf.id
WHERE generation.id = %(id)s AND passage.needs_vector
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
SELECT entry.passage_id, entry.suspect, passage.chunk_id, passage.voice, passage.genre, passage.text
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

_PASSAGES = "passage_id = ANY(%(ids)s::bigint[])"
_ENTRIES = f"generation_id = %(id)s AND {_PASSAGES}"
_STRUCK = "generation_id = %(id)s AND strikes > 0"

# An entry that is being moved or removed is passed over. Waiting for it, while holding others, could deadlock.
_TAKE = f"""
DELETE FROM embedding_queue WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM embedding_queue WHERE {_ENTRIES} FOR UPDATE SKIP LOCKED
)) RETURNING passage_id, shelf_id
"""

_SIZE = f"""
SELECT count(*) AS pending, coalesce(date_part('epoch', now() - min(enqueued_at)), 0) AS age_seconds
FROM embedding_queue WHERE generation_id = ANY(%(ids)s::int[]) AND strikes < {STRIKES_TO_REFUSE} AND NOT waived
"""


def lock_corpus(db: Db, corpus: str, *, shared: bool) -> None:
    """Writers of passages share this lock. A change of generations takes it alone, so that it misses no passage."""
    db.lock(f"index {corpus}", shared=shared)


def enqueue_passages(db: Db, corpus: str, shelf_id: int, passage_ids: Sequence[int]) -> None:
    """Queue those that need a vector, for each generation that covers their shelf and has none for them."""
    for generation_id in sorted(db.column(_ENQUEUE, shelf_id=shelf_id, ids=passage_ids)):
        request_embedding(db, corpus, generation_id)


def request_embedding(db: Db, corpus: str, generation_id: int, *, delay: float = 0) -> None:
    payload = {"generation_id": generation_id}
    # Jobs with the same key merge. The delay is part of the key, so that a new message never waits for a delayed job.
    # The job is not counted as pending work, since `status` counts the queue's entries instead.
    key = f"{generation_id} {delay}"
    enqueue(db, corpus, Work(Kind.EMBED_BACKLOG, payload, awaited=False, coalescing_key=key, delay=delay))


def enqueue_missing(db: Db, generation_id: int) -> None:
    db.execute(_ENQUEUE_MISSING, id=generation_id)


def refuse_work_outside_grant(db: Db, generation_id: int) -> None:
    if outside := db.value(_OUTSIDE_GRANT, id=generation_id):
        raise ForbiddenScope(
            f"BACKSTORY_EMBED_PROJECTS leaves out {counted(outside, 'passage')} that this generation has queued; "
            "restore its grant, or name a new generation."
        )


def next_entries(db: Db, generation_id: int, *, limit: int, struck_before: datetime | None) -> list[Row]:
    return db.rows(_NEXT, id=generation_id, limit=limit, struck_before=struck_before)


def take_entries(db: Db, generation_id: int, passage_ids: Sequence[int]) -> dict[int, int]:
    """Remove them, and return the shelf of each that was still queued."""
    return {row["passage_id"]: row["shelf_id"] for row in db.rows(_TAKE, id=generation_id, ids=passage_ids)}


def suspect_entries(db: Db, generation_id: int, passage_ids: Sequence[int]) -> None:
    db.execute(f"UPDATE embedding_queue SET suspect = true WHERE {_ENTRIES}", id=generation_id, ids=passage_ids)


def strike_entries(db: Db, generation_id: int, passage_ids: Sequence[int], error: str) -> None:
    statement = f"""
        UPDATE embedding_queue
        SET strikes = least(strikes + 1, {STRIKES_TO_REFUSE}), struck_at = now(), error = %(error)s
        WHERE {_ENTRIES}"""
    db.execute(statement, id=generation_id, ids=passage_ids, error=error)


def forgive_strikes(db: Db, generation_id: int) -> None:
    db.execute(f"UPDATE embedding_queue SET strikes = 0, waived = false WHERE {_STRUCK}", id=generation_id)


def waive_struck_entries(db: Db, generation_id: int) -> None:
    db.execute(f"UPDATE embedding_queue SET waived = true WHERE {_STRUCK}", id=generation_id)


def clear_generation(db: Db, generation_id: int) -> None:
    db.execute("DELETE FROM embedding_queue WHERE generation_id = %(id)s", id=generation_id)


def remove_entries(db: Db, passage_ids: Sequence[int]) -> None:
    db.execute(f"DELETE FROM embedding_queue WHERE {_PASSAGES}", ids=passage_ids)


def move_entries(db: Db, passage_ids: Sequence[int], shelf_id: int) -> None:
    """An entry is dropped if its generation may not embed what lies on the new shelf."""
    moved = {"ids": passage_ids, "shelf_id": shelf_id}
    db.execute(f"DELETE FROM embedding_queue WHERE {_PASSAGES} AND {NOT_COVERING_SHELF}", **moved)
    db.execute(f"UPDATE embedding_queue SET shelf_id = %(shelf_id)s WHERE {_PASSAGES}", **moved)


def backlog_size(db: Db, generation_ids: Sequence[int]) -> Row:
    """`pending`, and the `age_seconds` of the oldest."""
    return db.one(_SIZE, ids=generation_ids)
