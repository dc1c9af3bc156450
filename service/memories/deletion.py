"""Deletes memories, and everything that exists only because they did."""

from collections import Counter
from collections.abc import Collection

from service.catalog import Db, Row
from service.foundation.content import Json
from service.grants import Grant, Role
from service.index.contents import remove_passages
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories import copies, corrections, lineage, mirror, proposals, run_records, store
from service.memories.reading import find_memories, standing_for
from service.memories.scopes import ORG, lock_every_scope, require_change_allowed
from service.memories.settling import settle
from service.passages.store import passages_of_memories

RECEIPT = ("memories", "promoted_copies", "abstractions", "promotions", "passages", "vectors", "mirror_files")

# A memory has grounds to exist if it was stated by itself, a session supports it, or it is a copy of one that stays.
_GROUNDLESS = """
SELECT id FROM memories memory WHERE id = ANY(%(ids)b::int8[]) AND level = 0 AND NOT stands_alone
    AND (SELECT 1 FROM supports WHERE memory_id = memory.id LIMIT 1) IS NULL
    AND (SELECT 1 FROM promotion_items WHERE copy_id = memory.id
         AND memory_id <> ALL(%(going)b::int8[]) LIMIT 1) IS NULL
"""

_COPIES = "SELECT copy_id FROM promotion_items WHERE memory_id = ANY(%(ids)b::int8[]) AND copy_id IS NOT NULL"
_RESTATEMENTS = "SELECT id FROM memories WHERE merged_into = ANY(%(ids)b::int8[])"
_CORRECTED = "SELECT * FROM memories WHERE id = ANY(%(ids)b::int8[]) AND corrected_into IS NOT NULL"

_UNDONE_CORRECTIONS = """
SELECT id FROM memories WHERE corrected_into = ANY(%(ids)b::int8[]) AND status_reason = %(undone)s
    AND NOT EXISTS (SELECT FROM promotion_items WHERE copy_id = memories.id)
"""

_UNLEARN = """
INSERT INTO unlearned SELECT shelf_id, matter FROM memories WHERE id = ANY(%(ids)b::int8[]) AND matter IS NOT NULL
ON CONFLICT DO NOTHING
"""
_DELETE = "DELETE FROM memories WHERE id = ANY(%(ids)b::int8[]) RETURNING uid, shelf_id"


def accept_deletion(db: Db, grant: Grant, uid: str) -> Work:
    """Deleting a restatement that was merged away deletes the statement."""
    memory = standing_for(db, grant, uid)
    _require_deletion_allowed(db, grant, memory)
    return Work(Kind.DELETE_MEMORY, {"uid": memory["uid"]})


def delete_memory(run: Run) -> Json:
    lock_every_scope(run.db, run.corpus)
    found = find_memories(run.db, run.grant, [run.payload["uid"]]).values()
    for memory in found:
        # Someone else may have stated it since the request was accepted.
        _require_deletion_allowed(run.db, run.grant, memory)
    unlearn(run.db, lineage.with_restatements(run.db, [memory["id"] for memory in found]))
    return dict(delete_memories(run.db, run.corpus, [memory["id"] for memory in found], by=run.grant.principal))


def unlearn(db: Db, ids: Collection[int]) -> None:
    """Any lessons among these memories are not to be learned again."""
    db.execute(_UNLEARN, ids=list(ids))


def groundless(db: Db, ids: Collection[int], going: Collection[int] = ()) -> set[int]:
    """Those of `ids` that nothing accounts for, once `going` are gone."""
    return set(db.column(_GROUNDLESS, ids=list(ids), going=list(going)))


def delete_memories(
    db: Db,
    corpus: str,
    ids: Collection[int] = (),
    *,
    revoked_copies: Collection[int] = (),
    by: str | None = None,
    revive: bool = True,
) -> Counter[str]:
    """The caller holds `lock_every_scope`. With `revive`, what they corrected may return. Return the receipt."""
    receipt = Counter(dict.fromkeys(RECEIPT, 0))
    going: set[int] = set()
    bereft = set(revoked_copies)  # the copies that lose a source, whether or not they have other grounds
    found = {"memories": set(ids), "promoted_copies": groundless(db, bereft)}
    while latest := set().union(*found.values()) - going:
        for kind, members in found.items():
            receipt[kind] += len(members - going)
            going |= members
        bereft.update(their_copies := db.column(_COPIES, ids=list(latest)))
        found = {
            "memories": set(db.column(_RESTATEMENTS, ids=list(latest))),
            "promoted_copies": groundless(db, their_copies, going)
            | _own_corrections(db, found["promoted_copies"], going),
            "abstractions": set(store.abstractions_of(db, latest)),
        }
    released = corrections.release(db, going, revive=revive)
    receipt.update(remove_passages(db, corpus, passages_of_memories(db, going)))
    receipt["run_records"] = run_records.forget_records(db, going)
    receipt["promotions"] = proposals.forget_memories(db, going, by=by)
    receipt["mirror_files"] = mirror.remove_files(db, db.rows(_DELETE, ids=list(going)))
    settle(db, corpus, {*released, *bereft} - going)
    return receipt


def _own_corrections(db: Db, copy_ids: Collection[int], going: Collection[int]) -> set[int]:
    """The corrections that were made to these copies in their own scope, including any that were undone."""
    if not copy_ids:
        return set()
    return {
        copy["corrected_into"]
        for copy in db.rows(_CORRECTED, ids=list(copy_ids))
        if copies.only_corrects(db, copy, copy["corrected_into"], going)
    } | set(db.column(_UNDONE_CORRECTIONS, ids=list(copy_ids), undone=corrections.UNDONE))


def _require_deletion_allowed(db: Db, grant: Grant, memory: Row) -> None:
    if memory["scope"] == ORG:
        require_change_allowed(grant, ORG)
    elif lineage.stated_by(db, memory["id"]) != {grant.principal}:
        grant.require(Role.ADMIN, "delete a memory that someone else has stated")
