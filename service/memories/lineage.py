"""Follows a memory's two pointers: `merged_into`, to what makes the same statement, and `corrected_into`.

A live memory has neither, and no memory has both. So from any memory, one path leads to its latest wording.
"""

from collections.abc import Collection

from service.catalog import Db, Row

_POINTING_AT = """
WITH RECURSIVE found (id) AS (
    SELECT unnest(%(ids)b::int8[]) UNION SELECT unnest(ARRAY(SELECT id FROM memories WHERE {pointer})) FROM found
) TABLE found
"""
_RESTATEMENTS = _POINTING_AT.format(pointer="merged_into = found.id")
_EARLIER_WORDINGS = _POINTING_AT.format(pointer="merged_into = found.id OR corrected_into = found.id")

_PATH = """
SELECT * FROM memories WHERE id = ANY(ARRAY(
    WITH RECURSIVE path (id) AS (
        SELECT %(id)s::int8
        UNION SELECT (SELECT coalesce(merged_into, corrected_into) FROM memories WHERE id = path.id) FROM path
    ) TABLE path
))
"""

_STATED_BY = """
SELECT unnest(author || restated_by) FROM memories WHERE id = ANY(%(ids)b::int8[])
UNION SELECT stated_by FROM supports WHERE memory_id = ANY(%(ids)b::int8[])
"""


def with_restatements(db: Db, ids: Collection[int]) -> list[int]:
    """These, and all that were merged into them."""
    return db.column(_RESTATEMENTS, ids=list(ids))


def with_earlier_wordings(db: Db, ids: Collection[int]) -> list[int]:
    """These, and all that were merged into them or corrected by them."""
    return db.column(_EARLIER_WORDINGS, ids=list(ids))


def path_from(db: Db, memory_id: int) -> list[Row]:
    """The memory, and then each that took its place, up to the latest wording."""
    rows = {row["id"]: row for row in db.rows(_PATH, id=memory_id)}
    path = []
    while memory := rows.pop(memory_id, None):
        path.append(memory)
        memory_id = memory["merged_into"] or memory["corrected_into"]
    return path


def from_survivor(db: Db, memory_id: int) -> list[Row]:
    """As `path_from`, but it starts at the memory that now makes this one's statement."""
    path = path_from(db, memory_id)
    return next((path[start:] for start, memory in enumerate(path) if not memory["merged_into"]), [])


def stated_by(db: Db, memory_id: int) -> set[str]:
    """Everybody who has made the statement, in these words or in ones that were merged into them."""
    return set(db.column(_STATED_BY, ids=with_restatements(db, [memory_id])))


def ever_stated_by(db: Db, memory_id: int) -> set[str]:
    """Everybody who has made the statement, or one that it corrects."""
    return set(db.column(_STATED_BY, ids=with_earlier_wordings(db, [memory_id])))
