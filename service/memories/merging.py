"""The memories' part in merging a project into another. An empty `principal` stands for everybody.

The callers of the functions that move things hold every scope's lock.
"""

from service.catalog import Db, Row
from service.grants import Grant
from service.index.contents import move_passages
from service.memories import mirror, working_memory
from service.memories.store import LIVE, TOUCHED
from service.passages.store import passages_of_memories

_SHELVES = """
SELECT id, owner FROM shelves WHERE corpus = %(corpus)s AND holds = 'memories' AND projects = ARRAY[%(project)s::text]
    AND (%(principal)s = '' OR owner IN ('', %(principal)s)) ORDER BY id
"""
_HAS_OTHER_AUTHORS = """
SELECT EXISTS (SELECT FROM memories WHERE shelf_id = %(shelf_id)s AND (%(principal)s <> ANY(author || restated_by)
    OR EXISTS (SELECT FROM supports WHERE memory_id = memories.id AND stated_by <> %(principal)s)))
"""

# What both projects know counts as newly stated, so that maintenance folds the two into one.
_MOVE_MEMORIES = f"""
UPDATE memories SET shelf_id = %(new)s, {TOUCHED}, status = CASE WHEN status = 'active' AND level = 0 AND EXISTS (
    SELECT FROM memories twin WHERE (statement_key, shelf_id, level) = (memories.statement_key, %(new)s, 0) AND {LIVE}
) THEN 'new' ELSE status END
WHERE shelf_id = %(old)s RETURNING id, uid, %(old)s::int AS shelf_id, {LIVE} AS is_live
"""

_COPY_UNLEARNED = """
INSERT INTO unlearned SELECT %(new)s, matter FROM unlearned WHERE shelf_id = %(old)s ON CONFLICT DO NOTHING
"""
_MOVE_STATEMENTS = """
WITH moved AS (
    DELETE FROM statements USING sessions
    WHERE statements.shelf_id = %(old)s AND sessions.id = session_id AND %(principal)s IN ('', owner)
    RETURNING session_id, content_hash, memory_uid
)
INSERT INTO statements SELECT session_id, %(new)s, content_hash, memory_uid FROM moved ON CONFLICT DO NOTHING
"""


def shelves_of(db: Db, corpus: str, principal: str, project_id: str) -> list[Row]:
    return db.rows(_SHELVES, corpus=corpus, principal=principal, project=project_id)


def has_other_authors(db: Db, shelf_id: int, principal: str) -> bool:
    return bool(db.value(_HAS_OTHER_AUTHORS, shelf_id=shelf_id, principal=principal))


def has_others(db: Db, grant: Grant, project_id: str) -> bool:
    shelves = shelves_of(db, grant.corpus, grant.principal, project_id)
    return any(has_other_authors(db, shelf["id"], grant.principal) for shelf in shelves)


def move_memories(db: Db, corpus: str, old_shelf: int, new_shelf: int) -> int:
    """With their history. Return how many of them are live."""
    db.execute(_COPY_UNLEARNED, old=old_shelf, new=new_shelf)
    moved = db.rows(_MOVE_MEMORIES, old=old_shelf, new=new_shelf)
    move_passages(db, corpus, passages_of_memories(db, [memory["id"] for memory in moved]), old_shelf, new_shelf)
    # Erasure would look for their files only in the new scope's folders.
    mirror.remove_files(db, moved)
    return sum(memory["is_live"] for memory in moved)


def move_flushes(db: Db, old_shelf: int, new_shelf: int, principal: str) -> None:
    """The sessions' working memories, and the record of what each has stated."""
    db.execute(_MOVE_STATEMENTS, old=old_shelf, new=new_shelf, principal=principal)
    working_memory.move_to_scope(db, old_shelf, new_shelf, principal)
