"""Holds stored memories to today's rules. A migration that changes those rules queues this job for each corpus."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.foundation.content import Json
from service.jobs.runner import Run
from service.memories import store
from service.memories.sameness import Keys, keys_of
from service.memories.scopes import lock_every_scope
from service.memories.settling import settle
from service.memories.store import LIVE, Status

MEMORIES_AT_ONCE = 500

_PAGE = f"""
SELECT id, content, merged_into, corrected_into,
       (SELECT content FROM memories WHERE id = memory.merged_into AND {LIVE}) AS survivor
FROM memories memory
WHERE id > %(after)s::int8 AND shelf_id + 0 = ANY(ARRAY(SELECT id FROM shelves WHERE corpus = %(corpus)s))
ORDER BY id LIMIT {MEMORIES_AT_ONCE}
"""

_SET_KEYS = """
UPDATE memories SET statement_key = keys.statement_key, shape_key = keys.shape_key, stance_key = keys.stance_key
FROM unnest(%(ids)b::int8[], %(statement_key)b::int8[], %(shape_key)b::int8[], %(stance_key)b::int8[])
    keys (id, statement_key, shape_key, stance_key)
WHERE memories.id = keys.id AND memories.id = ANY(%(ids)b::int8[])
"""


def review_memories(run: Run) -> Json:
    progress = run.progress or {"after": 0, "memories": 0}
    while True:
        lock_every_scope(run.db, run.corpus)
        if not (page := run.db.rows(_PAGE, corpus=run.corpus, after=progress["after"])):
            return {"memories": progress["memories"]}
        _renew_keys(run.db, page)
        settle(run.db, run.corpus, [memory["id"] for memory in page])
        run.checkpoint(progress := {"after": page[-1]["id"], "memories": progress["memories"] + len(page)})


def _renew_keys(db: Db, memories: Sequence[Row]) -> None:
    """A memory that was merged into one that today counts as another statement is live again."""
    keys = [keys_of(memory["content"]) for memory in memories]
    columns = {name: [getattr(each, name) for each in keys] for name in Keys._fields}
    db.execute(_SET_KEYS, ids=[memory["id"] for memory in memories], **columns)
    for memory, its_keys in zip(memories, keys, strict=True):
        if memory["survivor"] and keys_of(memory["survivor"]).statement_key != its_keys.statement_key:
            store.part(db, memory)
            store.set_status(db, [memory["id"]], Status.NEW)
