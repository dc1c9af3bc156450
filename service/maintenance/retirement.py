"""Stage three: retires the memories whose confidence has decayed."""

from collections.abc import Iterator, Sequence

from service.catalog import Db
from service.jobs.runner import Run
from service.maintenance.plan import Action, Change, Memory, Plan, Stage, Step, batched, to_status
from service.memories import rewriting
from service.memories.scopes import lock_scope
from service.memories.store import LIVE, Status

REFRESHED_AT_ONCE = 2000

# Abstractions have no age of their own: they go when their sources do.
DECAYED = "level = 0 AND decayed(confidence, decay, revised_at, %(k)s) < %(below)s"

_DRIFTED = f"""
SELECT id FROM memories WHERE shelf_id = %(shelf_id)s AND {LIVE} AND decay > 0
    AND abs(effective_confidence - decayed(confidence, decay, revised_at, %(k)s)) > 0.001
"""

_RELIED_ON = """
SELECT wanted FROM unnest(%(ids)b::int8[]) wanted WHERE (
    SELECT 1 FROM memories going WHERE going.id = ANY(
        wanted || ARRAY(SELECT id FROM memories WHERE merged_into = wanted)
               || ARRAY(SELECT memory_id FROM edges WHERE target_id = wanted AND type = 'ABSTRACTS')
    ) AND (going.pinned OR (SELECT 1 FROM promotion_items WHERE memory_id = going.id LIMIT 1) IS NOT NULL) LIMIT 1
) IS NOT NULL
"""


def retire(plan: Plan) -> None:
    options = plan.options
    if options.retire_below is None:
        return
    # Judged by the formula that `refresh_confidence` stores, so that a dry run, which stores nothing, finds the same.
    decayed = plan.memories(
        f"({LIVE} OR (status = 'stale' AND %(hard)s)) AND NOT pinned AND {DECAYED}",
        hard=options.hard_delete,
        k=options.retire_decay_k,
        below=options.retire_below,
    )
    reason = f"effective confidence is below {options.retire_below:g}"
    plan.add(list(retiring(plan, Stage.RETIREMENT, decayed, reason)))


def retiring(plan: Plan, stage: Stage, memories: Sequence[Memory], reason: str) -> Iterator[Step]:
    hard = plan.options.hard_delete
    needed = relied_on(plan.db, [memory.id for memory in memories]) if hard else set()
    for memory in memories:
        if hard and memory.id not in needed:
            # The status is set only so that later stages leave the memory out.
            yield Step([Change(stage, Action.DELETE, reason, memory, {"status": Status.STALE.value})])
        elif Status(memory.status).is_live:
            why = f"{reason}; not deleted, since a promotion or a pin rests on it" if hard else reason
            yield Step([to_status(stage, Action.RETIRE, memory, Status.STALE, why)])


def relied_on(db: Db, ids: Sequence[int]) -> set[int]:
    """Deleting these would take a pinned memory along, or reach into a wider scope, which is not this run's."""
    return set(db.column(_RELIED_ON, ids=ids))


def refresh_confidence(run: Run, shelf_id: int, k: float) -> None:
    ids = run.db.column(_DRIFTED, shelf_id=shelf_id, k=k)
    for some in batched(ids, REFRESHED_AT_ONCE):
        lock_scope(run.db, run.corpus, shelf_id)
        rewriting.refresh_confidence(run.db, some, k)
        run.checkpoint({})
