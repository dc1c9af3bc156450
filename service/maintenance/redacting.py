"""Maintenance's part in redacting again."""

from collections.abc import Sequence

from service.catalog import Db

_FORGET_GROUPS = """
DELETE FROM abstracted_groups WHERE (shelf_id, entity) IN (
    SELECT shelf_id, lower(unnest(entities)) FROM memories WHERE id = ANY(%(ids)b::int8[])
)
"""


def forget_groups_of(db: Db, memory_ids: Sequence[int]) -> None:
    """Before these memories are redacted: a group may be named after a secret. The next run sums up the rest anew."""
    db.execute(_FORGET_GROUPS, ids=memory_ids)
