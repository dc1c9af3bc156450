"""Stage four: strategies mark memories, and one policy decides what becomes of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from service.maintenance.consolidation import pooled
from service.maintenance.plan import Action, Memory, Plan, Stage, Step, to_status
from service.maintenance.retirement import DECAYED, retiring
from service.memories.store import LIVE, Status

STAGE = Stage.COLLECTOR

_REPEATED = """status = 'active' AND level = 0 AND statement_key IN (
    SELECT statement_key FROM planned WHERE status = 'active' AND level = 0 GROUP BY 1 HAVING count(*) > 1
)"""

_COPIES = "SELECT copy_id FROM promotion_items WHERE copy_id = ANY(%(ids)b::int8[])"


class Mark(NamedTuple):
    memories: Sequence[Memory]
    reason: str
    in_favour_of: Memory | None = None


def mark_decayed(plan: Plan) -> Iterator[Mark]:
    below = plan.options.collect_below
    decayed = plan.memories(f"{LIVE} AND {DECAYED}", k=plan.options.retire_decay_k, below=below)
    yield Mark(decayed, f"effective confidence is below {below:g}")


def mark_duplicates(plan: Plan) -> Iterator[Mark]:
    """Active memories that make one statement. They come from promotions, pins and changes of status by hand."""
    repeated = plan.memories(_REPEATED)
    # A promoted copy is never swept, since it has to follow its source.
    copies = set(plan.db.column(_COPIES, ids=[memory.id for memory in repeated]))
    statements: defaultdict[int, list[Memory]] = defaultdict(list)
    for memory in sorted(repeated, key=lambda memory: (not memory.pinned, memory.id not in copies)):
        statements[memory.statement_key].append(memory)
    for keeper, *others in statements.values():
        yield Mark([memory for memory in others if memory.id not in copies], "duplicates another memory", keeper)


STRATEGIES: dict[str, Callable[[Plan], Iterator[Mark]]] = {"duplicate": mark_duplicates, "decayed": mark_decayed}


def sweep(plan: Plan, mark: Mark) -> Iterator[Step]:
    """Pins are exempt. A duplicate is never deleted, and leaves its support to the memory that stays."""
    going = [memory for memory in mark.memories if not memory.pinned]
    if (keeper := mark.in_favour_of) is None:
        yield from retiring(plan, STAGE, going, mark.reason)
    elif going:
        changes = [
            to_status(STAGE, Action.RETIRE, memory, Status.STALE, mark.reason, merged_into=keeper.id)
            for memory in going
        ]
        kept = to_status(
            STAGE, Action.KEEP, keeper, Status.ACTIVE, "stands for its duplicates", **pooled(keeper, going)
        )
        yield Step([*changes, kept])


def collect(plan: Plan) -> None:
    for name, strategy in STRATEGIES.items():
        if name in plan.options.collector:
            plan.add([step for mark in strategy(plan) for step in sweep(plan, mark)])
