"""Makes and undoes corrections. Callers hold `lock_every_scope`, and pass the ids that they get back to `settle`."""

from collections.abc import Collection, Sequence

from service.catalog import Db, Row
from service.memories import lineage, store
from service.memories.store import LIVE, TOUCHED, Edge, Status

CORRECTED = "corrected"
UNDONE = "the wording that it corrected was restored"

# `correction` keeps what the memory goes back to if the correction is undone or deleted.
_POINT = f"""
UPDATE memories SET corrected_into = %(into)s, {TOUCHED}, correction = jsonb_build_object(
    'by', %(by)s::text,
    'status', coalesce(%(status)s::text, status), 'status_reason', coalesce(%(reason)s::text, status_reason)
) WHERE id = ANY(%(ids)b::int8[])
"""

_REPOINT = f"UPDATE memories SET corrected_into = %(into)s, {TOUCHED} WHERE id = %(id)s"

_LIVE_TWINS = f"""
SELECT id FROM memories WHERE statement_key = %(statement_key)s AND shelf_id = %(shelf_id)s AND level = 0 AND {LIVE}
"""

_CORRECTED_BY = "SELECT * FROM memories WHERE corrected_into = ANY(%(ids)b::int8[]) ORDER BY id"

_CORRECTED_TWINS = """
SELECT memory.id, twin.corrected_into FROM memories memory, LATERAL (
    SELECT corrected_into FROM memories
    WHERE statement_key = memory.statement_key AND shelf_id = memory.shelf_id AND level = 0 AND id <> memory.id
        AND corrected_into <> ALL(%(going)b::int8[]) AND corrected_into IS NOT NULL
        AND status_reason IS DISTINCT FROM %(undone)s AND changed_at > memory.created_at OFFSET 0
) twin WHERE memory.id = ANY(%(ids)b::int8[])
"""

_HAS_LIVE_TWIN = f"""
SELECT id FROM memories memory WHERE id = ANY(%(ids)b::int8[]) AND NOT {LIVE} AND level = 0 AND (
    SELECT 1 FROM memories WHERE content_hash = memory.content_hash AND shelf_id + 0 = memory.shelf_id
        AND {LIVE} LIMIT 1
) IS NOT NULL
"""


def correct(db: Db, memory: Row, *, into: int, by: str) -> list[int]:
    """Supersede a memory, and with it every live one of its scope that makes the same statement."""
    ids = list({memory["id"], *db.column(_LIVE_TWINS, **memory)} - {into})
    supersede(db, ids, into=into, by=by)
    return [*ids, into]


def supersede(db: Db, ids: Sequence[int], *, into: int, by: str | None, undone: bool = False) -> None:
    """`by` is who brought the new wording, or None for a restoration.

    A correction that is superseded because it was `undone` never returns by itself.
    """
    reason = UNDONE if undone else None
    db.execute(_POINT, ids=ids, into=into, by=by, status=Status.STALE.value if undone else None, reason=reason)
    store.set_status(db, ids, Status.SUPERSEDED, reason or CORRECTED)
    store.link(db, Edge.SUPERSEDES, [(into, memory_id) for memory_id in ids])


def undo_correction(db: Db, memory: Row) -> list[int]:
    """Put a corrected memory back as it was, with its twins. The latest wording gives way to it."""
    path = lineage.path_from(db, memory["id"])
    latest, by = path[-1], [each["correction"]["by"] for each in path if each["corrected_into"]][-1]
    twins = [
        each
        for each in db.rows(_CORRECTED_BY, ids=[memory["corrected_into"]])
        if each["statement_key"] == memory["statement_key"] or each["id"] == memory["id"]
    ]
    for each in twins:
        _put_back(db, each)
    # A wording that someone besides the corrector has stated is more than a correction, so it stays.
    if by is None or lineage.stated_by(db, latest["id"]) <= {by}:
        supersede(db, [latest["id"]], into=memory["id"], by=None, undone=latest["id"] > memory["id"])
    return [latest["id"], *(each["id"] for each in twins)]


def release(db: Db, going: Collection[int], *, revive: bool) -> list[int]:
    """Before corrections are deleted: what they corrected passes to a later wording or, with `revive`, may return."""
    corrected = [each for each in db.rows(_CORRECTED_BY, ids=list(going)) if each["id"] not in going]
    for memory in corrected:
        later = (each["id"] for each in lineage.path_from(db, memory["id"])[1:] if each["id"] not in going)
        if into := next(later, None) or _corrected_otherwise(db, [memory["id"]], going).get(memory["id"]):
            db.execute(_REPOINT, id=memory["id"], into=into)
            store.link(db, Edge.SUPERSEDES, [(into, memory["id"])])
        elif revive and _is_owed_return(db, memory):
            _put_back(db, memory)
    return [memory["id"] for memory in corrected]


def returning_without(db: Db, correction_id: int) -> list[Row]:
    """What would be live again if this correction were deleted."""
    corrected = db.rows(_CORRECTED_BY, ids=[correction_id])
    return [each for each in corrected if Status(each["correction"]["status"]).is_live and _is_owed_return(db, each)]


def _is_owed_return(db: Db, corrected: Row) -> bool:
    """Whoever corrects their own words has taken them back. Someone else's must not be lost with the correction."""
    stated_by = lineage.ever_stated_by(db, corrected["id"])
    return bool(stated_by - {corrected["correction"]["by"]})


def barred(db: Db, ids: Sequence[int]) -> set[int]:
    """Those that mustn't come back by themselves: the same text is live already, or the statement was corrected."""
    return {*db.column(_HAS_LIVE_TWIN, ids=ids), *_corrected_otherwise(db, ids, ())}


def _corrected_otherwise(db: Db, ids: Sequence[int], going: Collection[int]) -> dict[int, int]:
    """For each memory whose statement was corrected through another memory, the live wording that replaced it."""
    found = {}
    for twin in db.rows(_CORRECTED_TWINS, ids=ids, going=list(going), undone=UNDONE):
        latest = lineage.path_from(db, twin["corrected_into"])[-1]
        if Status(latest["status"]).is_live and latest["id"] not in going:
            found[twin["id"]] = latest["id"]
    return found


def _put_back(db: Db, memory: Row) -> None:
    status, reason = Status(memory["correction"]["status"]), memory["correction"]["status_reason"]
    # If the same text has been stated again meanwhile, consolidation is to merge the two.
    if status.is_live and db.column(_HAS_LIVE_TWIN, ids=[memory["id"]]):
        status = Status.NEW
    store.part(db, memory)
    store.set_status(db, [memory["id"]], status, reason)
