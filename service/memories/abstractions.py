"""Takes abstractions out of recall with their sources, and notes what each entity's were last made from."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from service.catalog import Db
from service.memories import store
from service.memories.store import LIVE, Status

OUTDATED = "one of its sources is no longer live"

_HAS_FALLEN_SOURCE = """
(SELECT 1 FROM edges WHERE memory_id = memories.id AND type = 'ABSTRACTS' AND NOT still_stands(target_id) LIMIT 1)
    IS NOT NULL
"""

_OUTDATED = f"SELECT id FROM memories WHERE id = ANY(%(ids)b::int8[]) AND level > 0 AND {_HAS_FALLEN_SOURCE}"

_TO_WITHDRAW = f"""
SELECT id FROM memories WHERE id = ANY(%(ids)b::int8[] || ARRAY(
    SELECT memory_id FROM edges WHERE target_id = ANY(%(ids)b::int8[]) AND type = 'ABSTRACTS'
)) AND level > 0 AND {LIVE} AND NOT (pinned AND %(spare_pins)s) AND {_HAS_FALLEN_SOURCE}
"""

# An abstraction's first entity is its group's.
_REOPEN_GROUPS = """
DELETE FROM abstracted_groups
WHERE (shelf_id, entity) IN (SELECT shelf_id, lower(entities[1]) FROM memories WHERE id = ANY(%(ids)b::int8[]))
"""

_REOPEN_GROUPS_OF = """
DELETE FROM abstracted_groups WHERE (shelf_id, entity) IN (
    SELECT shelf_id, lower(unnest(entities)) FROM memories WHERE id = ANY(%(ids)b::int8[])
)
"""

_FORGET_GROUPS = "DELETE FROM abstracted_groups WHERE shelf_id = %(shelf_id)s AND entity = ANY(%(entities)s::text[])"

_DROP_SHARED_GROUPS = """
DELETE FROM abstracted_groups
WHERE shelf_id = %(old)s AND entity IN (SELECT entity FROM abstracted_groups WHERE shelf_id = %(new)s)
"""

_NOTE_GROUPS = """
INSERT INTO abstracted_groups (shelf_id, run_id, entity, digest, member_id)
SELECT %(shelf_id)s, %(run_id)s, * FROM unnest(%(entities)s::text[], %(digests)s::text[], %(members)b::int8[])
"""

_DIGESTS = """
SELECT entity, digest FROM abstracted_groups WHERE shelf_id = %(shelf_id)s AND (%(undone_too)s OR NOT spared)
    AND (%(entities)s::text[] IS NULL OR entity = ANY(%(entities)s::text[]))
"""


class Group(NamedTuple):
    """The memories about one entity, as they were when they were abstracted."""

    entity: str
    digest: str
    source_ids: Sequence[int]
    earlier_digest: str | None = None  # the one that was noted when this was planned


def outdated(db: Db, ids: Collection[int]) -> set[int]:
    """Those that are abstractions of something that has been corrected or retired."""
    return set(db.column(_OUTDATED, ids=list(ids)))


def withdraw_outdated(db: Db, ids: Collection[int], *, spare_pins: bool) -> list[int]:
    """Retire the outdated abstractions among these memories or made from them, and return their ids."""
    if going := db.column(_TO_WITHDRAW, ids=list(ids), spare_pins=spare_pins):
        store.set_status(db, going, Status.STALE, OUTDATED)
        # Maintenance then sums the group up again, even if the source comes back and leaves it as it was.
        db.execute(_REOPEN_GROUPS, ids=going)
    return going


def noted_digests(
    db: Db, shelf_id: int, entities: Sequence[str] | None = None, *, undone_too: bool = False
) -> dict[str, str]:
    rows = db.rows(_DIGESTS, shelf_id=shelf_id, entities=entities, undone_too=undone_too)
    return {row["entity"]: row["digest"] for row in rows}


def note_groups(db: Db, shelf_id: int, run_id: int, groups: Sequence[Group]) -> None:
    """A group with no sources is forgotten, so that it counts as changed whatever becomes of it."""
    db.execute(_FORGET_GROUPS, shelf_id=shelf_id, entities=[group.entity for group in groups])
    groups = [group for group in groups if group.source_ids]
    db.execute(
        _NOTE_GROUPS,
        shelf_id=shelf_id,
        run_id=run_id,
        entities=[group.entity for group in groups],
        digests=[group.digest for group in groups],
        members=[group.source_ids[0] for group in groups],
    )


def forget_groups_of(db: Db, memory_ids: Sequence[int]) -> None:
    """Before these memories are redacted: a group may be named after a secret. The next run sums up the rest anew."""
    db.execute(_REOPEN_GROUPS_OF, ids=memory_ids)


def move_groups(db: Db, old_shelf: int, new_shelf: int) -> None:
    """An entity that both scopes abstracted has more members now, so its digest has it abstracted again."""
    db.execute(_DROP_SHARED_GROUPS, old=old_shelf, new=new_shelf)
    db.execute("UPDATE abstracted_groups SET shelf_id = %(new)s WHERE shelf_id = %(old)s", old=old_shelf, new=new_shelf)


def spare_groups(db: Db, run_id: int) -> None:
    """The run was undone, so beat mustn't abstract its groups again."""
    db.execute("UPDATE abstracted_groups SET spared = true WHERE run_id = %(id)s", id=run_id)
