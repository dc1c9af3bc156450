"""The memories' part in erasure."""

from collections import Counter

from service.catalog import Db
from service.maintenance.records import forget_records
from service.memories.deletion import delete_memories, disown_memories, groundless
from service.memories.scopes import lock_every_scope

_OF_PROJECT = """
SELECT memory.id FROM memories memory JOIN shelves shelf ON shelf.id = memory.shelf_id
WHERE shelf.corpus = %(corpus)s AND shelf.projects = ARRAY[%(project)s::text]
    AND memory.author = coalesce(%(principal)s::text, memory.author)
"""


def forget_session(db: Db, corpus: str, session_id: int) -> Counter[str]:
    lock_every_scope(db, corpus)
    receipt: Counter[str] = Counter()
    receipt["working_memories"] = db.execute("DELETE FROM working_memories WHERE session_id = %(id)s", id=session_id)
    db.execute("DELETE FROM statements WHERE session_id = %(id)s", id=session_id)
    supports = db.rows("DELETE FROM supports WHERE session_id = %(id)s RETURNING memory_id, founding", id=session_id)
    supported = [support["memory_id"] for support in supports]
    # Of those that stay, too: undoing a merge could otherwise take away the only support that one has left.
    receipt["run_records"] = forget_records(db, supported)
    receipt.update(delete_memories(db, corpus, groundless(db, supported)))
    disown_memories(db, [support["memory_id"] for support in supports if support["founding"]])
    return receipt


def forget_project(db: Db, corpus: str, project_id: str, principal: str | None) -> Counter[str]:
    lock_every_scope(db, corpus)
    return delete_memories(db, corpus, db.column(_OF_PROJECT, corpus=corpus, project=project_id, principal=principal))
