"""Deletes memories, and everything that exists only because they did."""

from collections import Counter
from collections.abc import Collection

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant, Role
from service.index.contents import remove_passages
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import mirror
from service.memories.entities import entities_of
from service.memories.reading import find_memories, standing_for
from service.memories.run_records import forget_records
from service.memories.scopes import ORG, lock_every_scope, require_change_allowed, scope_sql
from service.memories.store import TOUCHED

RECEIPT = ("memories", "promoted_copies", "abstractions", "promotions", "passages", "vectors", "mirror_files")

# A memory has grounds to exist if it was stated by itself, a session supports it, or it is a copy of one that stays.
_GROUNDLESS = """
SELECT id FROM memories memory WHERE id = ANY(%(ids)b::int8[]) AND level = 0 AND NOT stands_alone
    AND (SELECT 1 FROM supports WHERE memory_id = memory.id LIMIT 1) IS NULL
    AND (SELECT 1 FROM promotion_items WHERE copy_id = memory.id
         AND memory_id <> ALL(%(going)b::int8[]) LIMIT 1) IS NULL
"""

_STATED_BY = """
SELECT author FROM memories WHERE id = %(id)s UNION SELECT author FROM memories WHERE merged_into = %(id)s
UNION SELECT stated_by FROM supports WHERE memory_id = %(id)s
"""

_DISOWN = f"""
UPDATE memories SET source = NULL, entities = %(entities)s, {TOUCHED},
    author = coalesce((SELECT min(stated_by) FROM supports WHERE memory_id = memories.id), author)
WHERE id = %(id)s RETURNING *, (SELECT {scope_sql()} FROM shelves shelf WHERE id = shelf_id) AS scope
"""

_COPIES = "SELECT copy_id FROM promotion_items WHERE memory_id = ANY(%(ids)b::int8[]) AND copy_id IS NOT NULL"
_ABSTRACTIONS = "SELECT memory_id FROM edges WHERE target_id = ANY(%(ids)b::int8[]) AND type = 'ABSTRACTS'"
_RESTATEMENTS = "SELECT id FROM memories WHERE merged_into = ANY(%(ids)b::int8[])"

_PASSAGES = "SELECT id FROM passages WHERE memory_id = ANY(%(ids)b::int8[])"
_PROMOTIONS = "SELECT DISTINCT promotion_id FROM promotion_items WHERE memory_id = ANY(%(ids)b::int8[])"
_DELETE = "DELETE FROM memories WHERE id = ANY(%(ids)b::int8[]) RETURNING uid, shelf_id"

_DELETE_EMPTY_PROMOTIONS = """
DELETE FROM promotions WHERE id = ANY(%(ids)b::int8[])
    AND NOT EXISTS (SELECT FROM promotion_items WHERE promotion_id = promotions.id)
"""

# An approver's reason may quote the items.
_FORGET_REASONS = "UPDATE promotions SET reason = NULL WHERE id = ANY(%(ids)b::int8[])"


def accept_deletion(db: Db, grant: Grant, uid: str) -> Work:
    """Deleting a restatement that was merged away deletes the statement."""
    memory = standing_for(db, grant, uid)
    if memory["scope"] == ORG:
        require_change_allowed(grant, ORG)
    elif set(db.column(_STATED_BY, id=memory["id"])) != {grant.principal}:
        grant.require(Role.ADMIN, "delete a memory that someone else has stated")
    return Work(Kind.DELETE_MEMORY, {"uid": memory["uid"]})


def delete_memory(run: Run) -> Json:
    lock_every_scope(run.db, run.corpus)
    found = find_memories(run.db, run.grant, [run.payload["uid"]])
    return dict(delete_memories(run.db, run.corpus, [memory["id"] for memory in found.values()]))


def disown_memories(db: Db, ids: Collection[int]) -> None:
    """These outlive the session that first stated them, but what only it said about them goes."""
    for memory in db.rows("SELECT id, content FROM memories WHERE id = ANY(%(ids)b::int8[])", ids=list(ids)):
        mirror.rewrite_files(db, db.one(_DISOWN, id=memory["id"], entities=entities_of(memory["content"])))


def groundless(db: Db, ids: Collection[int], going: Collection[int] = ()) -> set[int]:
    """Those of `ids` that nothing accounts for, once `going` are gone."""
    return set(db.column(_GROUNDLESS, ids=list(ids), going=list(going)))


def delete_memories(db: Db, corpus: str, ids: Collection[int]) -> Counter[str]:
    """The caller holds `lock_every_scope`. Return the receipt's counts."""
    receipt = Counter(dict.fromkeys(RECEIPT, 0))
    going: set[int] = set()
    found = {"memories": set(ids)}
    while latest := set().union(*found.values()) - going:
        for kind, members in found.items():
            receipt[kind] += len(members - going)
            going |= members
        found = {
            "memories": set(db.column(_RESTATEMENTS, ids=list(latest))),
            "promoted_copies": groundless(db, db.column(_COPIES, ids=list(latest)), going),
            "abstractions": set(db.column(_ABSTRACTIONS, ids=list(latest))),
        }
    promotions = db.column(_PROMOTIONS, ids=list(going))
    receipt.update(remove_passages(db, corpus, db.column(_PASSAGES, ids=list(going))))
    receipt["run_records"] = forget_records(db, going)
    receipt["mirror_files"] = mirror.remove_files(db, db.rows(_DELETE, ids=list(going)))
    receipt["promotions"] = db.execute(_DELETE_EMPTY_PROMOTIONS, ids=promotions)
    db.execute(_FORGET_REASONS, ids=promotions)
    return receipt
