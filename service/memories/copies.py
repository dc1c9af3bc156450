"""Makes a promoted copy follow its source: out of recall, back into it, and on to the source's correction."""

from collections.abc import Collection, Iterator

from service.catalog import Db, Row
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.memories import corrections, lineage, proposals, store
from service.memories.store import Status

# This reason tells a copy that will return with its source from one that its own scope has retired.
WITHDRAWN = "its source was corrected or retired"

# A copy that a later copy has replaced is left to that one.
_CONCERNED = """
SELECT item.promotion_id, item.memory_id, item.copy_id, promotion.from_shelf_id, promotion.to_shelf_id,
       (SELECT max(owner) FROM shelves WHERE id IN (from_shelf_id, to_shelf_id)) AS owner
FROM promotion_items item JOIN promotions promotion ON promotion.id = item.promotion_id
WHERE (item.memory_id = ANY(%(ids)b::int8[]) OR item.copy_id = ANY(%(ids)b::int8[])) AND item.copy_id IS NOT NULL
    AND NOT EXISTS (
        SELECT FROM promotion_items WHERE copy_id = (SELECT corrected_into FROM memories WHERE id = item.copy_id)
    )
ORDER BY item.promotion_id DESC
"""

_SOURCES = "SELECT DISTINCT memory_id FROM promotion_items WHERE copy_id = %(id)s"

_COPIES_IN = """
SELECT DISTINCT copy_id FROM promotion_items JOIN promotions ON id = promotion_id
WHERE memory_id = ANY(%(ids)b::int8[]) AND copy_id IS NOT NULL AND to_shelf_id = %(shelf_id)s
"""

_IS_SUPPORTED = "SELECT EXISTS (SELECT FROM supports WHERE memory_id = %(id)s)"


def follow_sources(db: Db, corpus: str, ids: Collection[int]) -> list[int]:
    """Bring up to date the copies among these memories or made from them. Return those whose status changed."""
    changed = []
    for item in db.rows(_CONCERNED, ids=list(ids)):
        path = lineage.path_from(db, item["copy_id"])
        copy, latest = path[0], path[-1]
        if Status(copy["status"]).is_live and not is_upheld(db, copy):
            store.set_status(db, [copy["id"]], Status.STALE, WITHDRAWN)
            changed.append(copy["id"])
        elif _is_withdrawn(copy) and is_upheld(db, copy) and not corrections.barred(db, [copy["id"]]):
            store.set_status(db, [copy["id"]], Status.ACTIVE)
            changed.append(copy["id"])
        if Status(latest["status"]).is_live or _is_withdrawn(latest):
            _propose_correction(db, corpus, item, copy)
    return changed


def is_upheld(db: Db, memory: Row) -> bool:
    """False only for a copy that nobody has stated in its own scope, and that no source says any longer."""
    sources = db.column(_SOURCES, id=memory["id"])
    if not sources or memory["stands_alone"] or db.value(_IS_SUPPORTED, id=memory["id"]):
        return True
    for source_id in sources:
        path = lineage.from_survivor(db, source_id)
        # A source may have been corrected, and then corrected back.
        if Status(path[-1]["status"]).is_live and (len(path) == 1 or _same_text(path[-1], memory)):
            return True
    return False


def replaced_by(db: Db, source_id: int, shelf_id: int) -> Iterator[Row]:
    """What a copy of this memory supersedes on the shelf: the copies of its earlier wordings, as they now stand."""
    for copy_id in db.column(_COPIES_IN, ids=lineage.with_earlier_wordings(db, [source_id]), shelf_id=shelf_id):
        *earlier, latest = lineage.path_from(db, copy_id)
        if _is_withdrawn(latest) or (earlier and only_corrects(db, earlier[-1], latest["id"])):
            yield latest


def only_corrects(db: Db, corrected: Row, correction_id: int, going: Collection[int] = ()) -> bool:
    """Whether a memory is nothing but a correction of `corrected`: no other person or promotion stands behind it."""
    if corrected["corrected_into"] != correction_id or correction_id < corrected["id"]:
        return False
    others = lineage.stated_by(db, correction_id) - {corrected["correction"]["by"]}
    # Nobody is on record as the corrector where restoring an undone correction made it again.
    its_corrector = 0 if corrected["correction"]["by"] else 1
    sources = db.column(_SOURCES, id=correction_id)
    return len(others) <= its_corrector and all(source_id in going for source_id in sources)


def _propose_correction(db: Db, corpus: str, item: Row, copy: Row) -> None:
    *corrected, latest = lineage.from_survivor(db, item["memory_id"])
    target, promotion_id = item["to_shelf_id"], item["promotion_id"]
    if not corrected or not Status(latest["status"]).is_live or _same_text(latest, copy):
        return
    if not proposals.covering(db, [latest["id"]], target, decided_after=promotion_id):
        # Where one of the scopes is personal, the proposal is its owner's, since nobody else may know what it holds.
        proposer, source = item["owner"] or latest["author"], item["from_shelf_id"]
        uid = proposals.propose(
            db, corpus, [latest["id"]], proposer=proposer, source=source, target=target, follows_id=promotion_id
        )
        enqueue(db, corpus, Work(Kind.PROPOSE_PROMOTION, {"promotion_id": uid}))


def _is_withdrawn(memory: Row) -> bool:
    return bool(memory["status"] == Status.STALE and memory["status_reason"] == WITHDRAWN)


def _same_text(one: Row, other: Row) -> bool:
    return bool(one["content_hash"] == other["content_hash"])
