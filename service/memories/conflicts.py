"""Finds the live memories that contradict one another, so that none is shown without its rivals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from service.catalog import Db, Row
from service.grants import Grant
from service.memories.sameness import numbers_in
from service.memories.scopes import readable_sql, scope_sql
from service.memories.store import LIVE

# More statements of one shape than this are a series ("build 17 passed"), and no contradiction.
LARGEST_DISPUTE = 5

# Enough are read to tell a dispute from a series, even if some of them only restate others.
_OF_SHAPES = f"""
SELECT memory.*, {scope_sql()} AS scope FROM shelves shelf, unnest(%(shapes)b::int8[]) shape, LATERAL (
    SELECT id, content, created_at, pinned, statement_key, shape_key, stance_key FROM memories
    WHERE shape_key = shape AND shelf_id = shelf.id AND {LIVE} AND level = 0 AND {readable_sql()}
    ORDER BY created_at DESC LIMIT {2 * LARGEST_DISPUTE}
) memory WHERE shelf.id = ANY(%(shelf_ids)s::int[])
"""


def disputes(db: Db, grant: Grant, shelf_ids: Collection[int], memories: Sequence[Row]) -> dict[int, list[Row]]:
    """For each of `memories` that another on these shelves contradicts, by id: all sides, the newest first.

    It goes by the stored keys, so it needs no maintenance run and sees across scopes. Each row of `memories` has the
    columns that `_OF_SHAPES` selects.
    """
    shapes = list({memory["shape_key"] for memory in memories})
    alike: defaultdict[int, dict[int, Row]] = defaultdict(dict)
    for memory in [*db.rows(_OF_SHAPES, shapes=shapes, shelf_ids=list(shelf_ids), **grant.params), *memories]:
        alike[memory["shape_key"]][memory["id"]] = memory
    return {
        memory["id"]: sides for group in alike.values() for sides in _disputes_in(group.values()) for memory in sides
    }


def _disputes_in(alike: Collection[Row]) -> Iterator[list[Row]]:
    # Within a series, only a statement and its negation contradict each other.
    is_series = len({memory["statement_key"] for memory in alike}) > LARGEST_DISPUTE
    rivals: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
    for memory in sorted(alike, key=lambda memory: (memory["created_at"], memory["id"]), reverse=True):
        rivals[numbers_in(memory["content"]) if is_series else ()].append(memory)
    return (sides for sides in rivals.values() if len({memory["stance_key"] for memory in sides}) > 1)
