"""The memories' part in erasing a session or a project. Each function returns counts for the receipt."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from service.catalog import Db
from service.memories import lineage, mirror, run_records, working_memory
from service.memories.deletion import delete_memories, groundless
from service.memories.entities import entities_of
from service.memories.scopes import lock_every_scope, scope_sql
from service.memories.settling import settle
from service.memories.store import TOUCHED

_PROJECT_SHELVES = """
SELECT id, owner FROM shelves WHERE corpus = %(corpus)s AND holds = 'memories' AND projects = ARRAY[%(project)s::text]
"""

_ON_SHELVES = "SELECT id FROM memories WHERE shelf_id = ANY(%(shelf_ids)s::int[])"

_ON_OWN_SHELVES = "shelf_id = ANY(ARRAY(SELECT id FROM shelves WHERE corpus = %(corpus)s AND owner = %(owner)s))"
_OWNED = f"SELECT id FROM memories WHERE {_ON_OWN_SHELVES} AND created_at <= %(before)s"

_STATED_BY = """
SELECT id, author FROM memories WHERE shelf_id = ANY(%(shelf_ids)s::int[]) AND level = 0 AND (
    %(principal)s = ANY(author || restated_by)
    OR EXISTS (SELECT FROM supports WHERE memory_id = memories.id AND stated_by = %(principal)s)
)
"""

_WITHDRAW_SUPPORT = """
DELETE FROM supports WHERE memory_id = ANY(%(ids)b::int8[]) AND stated_by = %(principal)s
"""

_WITHDRAW_STATEMENT = f"""
UPDATE memories SET restated_by = array_remove(restated_by, %(principal)s), {TOUCHED}, stands_alone = stands_alone AND (
    array_remove(restated_by, %(principal)s) <> '{{}}'
    OR EXISTS (SELECT FROM memories merged WHERE merged_into = memories.id AND stands_alone)
    OR (author <> %(principal)s AND NOT EXISTS (SELECT FROM supports WHERE memory_id = memories.id AND founding))
) WHERE id = ANY(%(ids)b::int8[])
"""

_PASS_AUTHORSHIP = """
UPDATE memories SET author = coalesce(
    (SELECT min(stated_by) FROM supports WHERE memory_id = memories.id),
    restated_by[1],
    (SELECT min(author) FROM memories merged WHERE merged_into = memories.id),
    author
) WHERE id = ANY(%(ids)b::int8[])
"""

_STRIP = f"""
UPDATE memories SET source = NULL, entities = %(entities)s, details_from = NULL, {TOUCHED}
WHERE id = %(id)s RETURNING *, (SELECT {scope_sql()} FROM shelves shelf WHERE id = shelf_id) AS scope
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
    _disown(db, [support["memory_id"] for support in supports if support["founding"]])
    _strip(db, db.column("SELECT id FROM memories WHERE details_from = %(id)s", id=session_id))
    settle(db, corpus, supported)
    return receipt


def forget_project(db: Db, corpus: str, project_id: str, principal: str | None) -> Counter[str]:
    """Remove what `principal` stated in the project or, with None, all of its memories, private ones included.

    A memory that someone else has stated too stays, as theirs.
    """
    lock_every_scope(db, corpus)
    shelves = db.rows(_PROJECT_SHELVES, corpus=corpus, project=project_id)
    shelf_ids = [shelf["id"] for shelf in shelves]
    whole = db.column(_ON_SHELVES, shelf_ids=[shelf["id"] for shelf in shelves if principal in (None, shelf["owner"])])
    stated = db.rows(_STATED_BY, shelf_ids=shelf_ids, principal=principal) if principal else []
    shared = {each["id"]: each["author"] for each in stated if lineage.stated_by(db, each["id"]) != {principal}}
    receipt = delete_memories(db, corpus, {*whole, *(each["id"] for each in stated if each["id"] not in shared)})
    db.execute(_WITHDRAW_SUPPORT, ids=list(shared), principal=principal)
    db.execute(_WITHDRAW_STATEMENT, ids=list(shared), principal=principal)
    _disown(db, [memory_id for memory_id, author in shared.items() if author == principal])
    receipt["run_records"] += run_records.forget_records(db, shared)
    receipt["working_memories"] = working_memory.forget_in_scopes(db, shelf_ids, principal)
    return receipt


def forget_owner(db: Db, corpus: str, owner: str, *, before: datetime) -> Counter[str]:
    """Remove the memories, from before that time, in every scope that is this principal's alone."""
    lock_every_scope(db, corpus)
    db.execute(f"DELETE FROM unlearned WHERE {_ON_OWN_SHELVES}", corpus=corpus, owner=owner)
    return delete_memories(db, corpus, db.column(_OWNED, corpus=corpus, owner=owner, before=before))


def _disown(db: Db, ids: Collection[int]) -> None:
    """These outlive their first statement, so they pass to somebody who has stated them since."""
    db.execute(_PASS_AUTHORSHIP, ids=list(ids))
    _strip(db, ids)


def _strip(db: Db, ids: Collection[int]) -> None:
    """Remove the source and entities that came with the statement that is being forgotten."""
    for memory in db.rows("SELECT id, content FROM memories WHERE id = ANY(%(ids)b::int8[])", ids=list(ids)):
        mirror.rewrite_files(db, db.one(_STRIP, id=memory["id"], entities=entities_of(memory["content"])))
