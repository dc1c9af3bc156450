"""Deletes memories, and everything that exists only because they did."""

from collections import Counter
from collections.abc import Collection

from service.catalog import Db
from service.content import Json
from service.grants import Grant, Role
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.maintenance.records import forget_records
from service.memories import mirror
from service.memories.reading import find_memories, require_memory
from service.memories.scopes import ORG, lock_every_scope, require_change_allowed
from service.search.passages import remove_passages

RECEIPT = ("memories", "promoted_copies", "abstractions", "promotions", "passages", "vectors", "mirror_files")

# A memory has grounds to exist if it was stated by itself, a session supports it, or it is a copy of one that stays.
_GROUNDLESS = """
SELECT id FROM memories memory WHERE id = ANY(%(ids)b::int8[]) AND level = 0 AND NOT stands_alone
    AND (SELECT 1 FROM supports WHERE memory_id = memory.id LIMIT 1) IS NULL
    AND (SELECT 1 FROM promotion_items WHERE copy_id = memory.id
         AND memory_id <> ALL(%(going)b::int8[]) LIMIT 1) IS NULL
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
    memory = require_memory(db, grant, uid)
    require_change_allowed(grant, memory["scope"])
    if memory["scope"] != ORG and memory["author"] != grant.principal:
        grant.require(Role.ADMIN, "delete someone else's memory")
    return Work(Kind.DELETE_MEMORY, {"uid": uid})


def delete_memory(run: Run) -> Json:
    lock_every_scope(run.db, run.corpus)
    found = find_memories(run.db, run.grant, [run.payload["uid"]])
    return dict(delete_memories(run.db, run.corpus, [memory["id"] for memory in found.values()]))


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
