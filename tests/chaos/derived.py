"""What is derived from the records: as the stack has it, and as it comes out when it is all made from nothing."""

import json

from psycopg.rows import tuple_row

from service.catalog import Db
from service.digests.store import delete_digest, lock_digest
from service.learning.weighing import weigh_again
from service.memories.lessons import remove_lessons
from service.memories.scopes import lock_every_scope
from service.rebuilding.remaking import remake_session
from service.sessions.chunking import lock_passages

_ROWS = {
    "passages": "SELECT to_jsonb(passages) - 'id' FROM passages WHERE memory_id IS NULL",
    "titles": "SELECT jsonb_build_array(uid, namespace, title) FROM sessions",
    "digests": "SELECT to_jsonb(digests) || jsonb_build_object('state', state::jsonb) FROM digests",
    **{table: f"SELECT to_jsonb(whole) FROM {table} whole" for table in ("edits", "commits", "fixes", "sightings")},
    # A lesson keeps the id, author and date that it was first learned with.
    "lessons": """
        SELECT jsonb_build_array(projects, owner, kind, content, status, status_reason, importance, lesson, (
            SELECT jsonb_agg(to_jsonb(supports) - 'memory_id' ORDER BY session_id) FROM supports
            WHERE memory_id = memories.id
        ), (SELECT text FROM passages WHERE memory_id = memories.id))
        FROM memories JOIN shelves ON shelves.id = shelf_id WHERE matter IS NOT NULL""",
}
_SESSIONS = "SELECT id, corpus FROM sessions"
_LESSONS = """
SELECT corpus, array_agg(memories.id) AS ids FROM memories JOIN shelves ON shelves.id = shelf_id
WHERE matter IS NOT NULL GROUP BY 1
"""
_SIGHTED = """
SELECT corpus, shelf_id, array_agg(DISTINCT matter) AS matters FROM sightings JOIN shelves ON shelves.id = shelf_id
GROUP BY corpus, shelf_id, owner ORDER BY owner
"""


def as_stored(connection):
    cursor = connection.cursor(row_factory=tuple_row)
    return [
        f"{name} {json.dumps(row, sort_keys=True)}" for name, rows in _ROWS.items() for (row,) in cursor.execute(rows)
    ]


def as_rebuilt(connection):
    """By the product's own rules, so it shows what faults and races did, not a wrong rule. It changes nothing."""
    db = Db(connection, doorbell=None)
    with connection.transaction(force_rollback=True):
        for session in db.rows(_SESSIONS):
            lock_passages(db, session["id"])
            lock_digest(db, session["id"])
            delete_digest(db, session["id"])
            remake_session(db, session["corpus"], session["id"])
        # In the order in which the stack's own chores take their locks, so only now.
        for lessons in db.rows(_LESSONS):
            lock_every_scope(db, lessons["corpus"])
            remove_lessons(db, **lessons)
        for sighted in db.rows(_SIGHTED):
            weigh_again(db, **sighted, withdrawn=False, may_add=True)
        return as_stored(connection)
