"""Stage one: folds `new` memories into long-term memory. The cost follows their number, not the scope's size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from service.catalog import Db
from service.foundation.content import Json
from service.maintenance.options import Options
from service.maintenance.plan import MEMORY_COLUMNS, Action, Change, Memory, Plan, Stage, Step, to_status
from service.memories import store
from service.memories.conflicts import LARGEST_DISPUTE
from service.memories.store import Edge, Status

STAGE = Stage.CONSOLIDATION
# Beat leaves a new memory for a minute, so that whoever flushed it can preview or run its consolidation by hand.
RIPE = "NOT spared AND changed_at < now() - interval '1 minute'"

_NEW = f"""
SELECT {MEMORY_COLUMNS}, ARRAY(SELECT session_id FROM supports WHERE memory_id = memories.id) AS sessions
FROM memories WHERE shelf_id = %(shelf_id)s AND status = 'new' AND level = 0 AND (NOT %(scheduled)s OR {RIPE})
"""

_SAME_STATEMENT = f"""
SELECT found.*, ARRAY(SELECT session_id FROM supports WHERE memory_id = found.id) AS sessions
FROM unnest(%(keys)b::int8[]) wanted, LATERAL (
    SELECT {MEMORY_COLUMNS} FROM memories
    WHERE shelf_id = %(shelf_id)s AND statement_key = wanted AND status = 'active' AND level = 0
    ORDER BY created_at LIMIT 1
) found
"""

_SAME_SHAPE = f"""
SELECT found.* FROM unnest(%(keys)b::int8[]) wanted, LATERAL (
    SELECT {MEMORY_COLUMNS} FROM memories
    WHERE shelf_id = %(shelf_id)s AND shape_key = wanted AND status = 'active' AND level = 0
    ORDER BY created_at DESC LIMIT {LARGEST_DISPUTE}
) found
"""

_VOUCHED_FOR = """
SELECT wanted FROM unnest(%(ids)b::int8[]) wanted
WHERE (SELECT 1 FROM memories WHERE corrected_into = wanted LIMIT 1) IS NOT NULL
    OR (SELECT 1 FROM promotion_items WHERE memory_id = wanted OR copy_id = wanted LIMIT 1) IS NOT NULL
"""


def consolidate(plan: Plan) -> None:
    sessions: dict[int, list[int]] = {}

    def read(query: str, **params: object) -> Iterator[Memory]:
        for row in plan.db.stream(query, shelf_id=plan.shelf_id, **params):
            sessions.setdefault(row["id"], row.pop("sessions", []))
            yield Memory(**row)

    statements: defaultdict[int, list[Memory]] = defaultdict(list)
    for memory in sorted(read(_NEW, scheduled=plan.scheduled), key=_age):
        statements[memory.statement_key].append(memory)
    known = {memory.statement_key: memory for memory in read(_SAME_STATEMENT, keys=list(statements))}
    doubtful = [each.id for said in statements.values() for each in said if each.confidence < plan.options.keep_from]
    vouched = vouched_for(plan.db, doubtful)
    steps = [
        Step(list(_fold(known.get(key), said, sessions, vouched, plan.options))) for key, said in statements.items()
    ]
    kept = [
        change.memory
        for step in steps
        for change in step.changes
        if change.memory and change.memory.status == Status.NEW and change.sets["status"] == Status.ACTIVE
    ]
    alike = read(_SAME_SHAPE, keys=list({memory.shape_key for memory in kept}))
    conflicts = list(_conflicts([*kept, *alike]))
    linked = store.linked(plan.db, Edge.CONFLICTS_WITH, list({newer.id for newer, _ in conflicts}))
    # Links go first: once a memory is active, a run that was killed would not come back for them.
    plan.add([_link(newer, older) for newer, older in conflicts if (newer.id, older.id) not in linked])
    plan.add(steps)


def vouched_for(db: Db, ids: Sequence[int]) -> set[int]:
    """Corrections and promoted memories. Somebody has chosen them, so they are never set aside as doubtful."""
    return set(db.column(_VOUCHED_FOR, ids=ids))


def pooled(survivor: Memory, restatements: Sequence[Memory]) -> Json:
    """The survivor's columns that change when it takes the strongest of each from its restatements."""
    everyone = [survivor, *restatements]
    best = {
        name: max(getattr(memory, name) for memory in everyone)
        for name in ("confidence", "importance", "stands_alone", "revised_at")
    } | {"decay": min(memory.decay for memory in everyone)}
    return {name: value for name, value in best.items() if value != getattr(survivor, name)}


def _fold(
    known: Memory | None, said: Sequence[Memory], sessions: dict[int, list[int]], vouched: set[int], options: Options
) -> Iterator[Change]:
    """The fate of the new memories that make one statement, and of the active one that already does."""
    survivor = known or next((memory for memory in said if memory.pinned), said[0])
    others = [memory for memory in said if memory is not survivor]
    restatements = [memory for memory in others if not memory.pinned]
    for memory in others:
        if memory.pinned:
            yield to_status(STAGE, Action.KEEP, memory, Status.ACTIVE, "pinned")
        else:
            reason = "restates another memory"
            yield to_status(STAGE, Action.MERGE, memory, Status.SUPERSEDED, reason, merged_into=survivor.id)
    if known and not restatements:
        return
    supporting = {session for memory in (survivor, *restatements) for session in sessions[memory.id]}
    counted = len(sessions[survivor.id]) if known else int(not survivor.stands_alone)
    further = max(len(supporting) - counted, 0)
    sets = pooled(survivor, restatements) if restatements else {}
    confidence = sets.get("confidence", survivor.confidence)
    if further:
        sets["confidence"] = confidence = min(round(confidence + further * options.reinforce_by, 6), 1.0)
    doubtful = not known and not survivor.pinned and confidence < options.keep_from
    if doubtful and vouched.isdisjoint(memory.id for memory in said):
        reason = f"confidence {confidence:g} is below {options.keep_from:g}"
        yield to_status(STAGE, Action.SET_ASIDE, survivor, Status.STALE, reason, **sets)
    elif further:
        reason = f"restated by {further} more session{'s' * (further > 1)}"
        yield to_status(STAGE, Action.REINFORCE, survivor, Status.ACTIVE, reason, **sets)
    else:
        reason = "restated, but by no other session" if known else "pinned" if survivor.pinned else "confident enough"
        reason = "a correction or a promotion rests on it" if doubtful else reason
        yield to_status(STAGE, Action.KEEP, survivor, Status.ACTIVE, reason, **sets)


def _conflicts(memories: Sequence[Memory]) -> Iterator[tuple[Memory, Memory]]:
    shapes: defaultdict[int, list[Memory]] = defaultdict(list)
    for memory in sorted(memories, key=_age):
        shapes[memory.shape_key].append(memory)
    for alike in shapes.values():
        # In a series, each is linked only to the one before.
        reach = LARGEST_DISPUTE if len(alike) <= LARGEST_DISPUTE else 1
        for position, newer in enumerate(alike):
            for older in alike[max(position - reach, 0) : position]:
                if newer.stance_key != older.stance_key and Status.NEW in (newer.status, older.status):
                    yield newer, older


def _link(newer: Memory, older: Memory) -> Step:
    reason = "differs from an older memory in a number or a negation"
    return Step([Change(STAGE, Action.LINK_CONFLICT, reason, newer, target_id=older.id)])


def _age(memory: Memory) -> tuple[object, int]:
    return memory.created_at, memory.id
