"""The memories' part in erasing a session or a project. Each function returns counts for the receipt."""

from collections import Counter

from service.catalog import Db
from service.memories import run_records, working_memory
from service.memories.deletion import delete_memories, disown_memories, groundless
from service.memories.scopes import lock_every_scope

_PROJECT_SHELVES = """
SELECT id, owner FROM shelves WHERE corpus = %(corpus)s AND holds = 'memories' AND projects = ARRAY[%(project)s::text]
"""

_ON_SHELVES = "SELECT id FROM memories WHERE shelf_id = ANY(%(shelf_ids)s::int[])"

_STATED_ONLY_BY = f"""{_ON_SHELVES} AND author = %(principal)s
    AND NOT EXISTS (SELECT FROM supports WHERE memory_id = memories.id AND stated_by <> %(principal)s)
    AND NOT EXISTS (SELECT FROM memories other WHERE merged_into = memories.id AND author <> %(principal)s)
"""


def forget_session(db: Db, corpus: str, session_id: int) -> Counter[str]:
    """Remove the session's working memory, its support, and the memories that had no other grounds."""
    lock_every_scope(db, corpus)
    receipt = Counter(working_memories=working_memory.forget_of_session(db, session_id))
    db.execute("DELETE FROM statements WHERE session_id = %(id)s", id=session_id)
    supports = db.rows("DELETE FROM supports WHERE session_id = %(id)s RETURNING memory_id, founding", id=session_id)
    supported = [support["memory_id"] for support in supports]
    # The records of memories that stay go too. Undoing a merge could otherwise take away one's last support.
    receipt["run_records"] = run_records.forget_records(db, supported)
    receipt.update(delete_memories(db, corpus, groundless(db, supported)))
    disown_memories(db, [support["memory_id"] for support in supports if support["founding"]])
    return receipt


def forget_project(db: Db, corpus: str, project_id: str, principal: str | None) -> Counter[str]:
    """Remove what `principal` stated in the project or, with None, all of its memories, private ones included."""
    lock_every_scope(db, corpus)
    shelves = db.rows(_PROJECT_SHELVES, corpus=corpus, project=project_id)
    shelf_ids = [shelf["id"] for shelf in shelves]
    going = db.column(_ON_SHELVES, shelf_ids=[shelf["id"] for shelf in shelves if principal in (None, shelf["owner"])])
    if principal is not None:
        going += db.column(_STATED_ONLY_BY, shelf_ids=shelf_ids, principal=principal)
    receipt = delete_memories(db, corpus, going)
    receipt["working_memories"] = working_memory.forget_in_scopes(db, shelf_ids, principal)
    return receipt
