"""Tells which planned steps still hold. Memories change between planning and applying, by moments or by days."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.maintenance.consolidation import vouched_for
from service.maintenance.plan import Action, Change, Step, changes_of
from service.maintenance.retirement import relied_on
from service.memories import abstractions, store
from service.memories.store import Edge, Status

# What stages judge a memory by. Its version would not do: another run may have made an earlier step already.
_JUDGED = (
    *("status", "confidence", "importance", "decay", "pinned"),
    *("stands_alone", "merged_into", "revised_at", "statement_key"),
)


def holding_steps(db: Db, shelf_id: int, steps: Sequence[Step], current: dict[int, Row]) -> list[Step]:
    """`current` has a row for every memory that the steps involve. The caller holds the scope's lock."""
    pointless = _pointless(db, list(changes_of(steps)))
    entities = [step.group.entity for step in steps if step.group]
    digests = abstractions.noted_digests(db, shelf_id, entities) if entities else {}

    def holds(step: Step) -> bool:
        changed = {change.memory.id: change.memory for change in step.changes if change.memory and change.sets}
        group = step.group
        return (
            all(getattr(seen, name) == current[seen.id][name] for seen in changed.values() for name in _JUDGED)
            and all(each in changed or Status(current[each]["status"]).is_live for each in step.involved())
            and not any(id(change) in pointless for change in step.changes)
            # If another run has summed the group up since, doing so again could bring back a summary that was deleted.
            and not (group and group.source_ids and digests.get(group.entity) != group.earlier_digest)
        )

    return list(filter(holds, steps))


def _pointless(db: Db, changes: Sequence[Change]) -> set[int]:
    """The `id` of each change that has been made already, or whose reason has gone though its memory is as it was."""
    by_action: dict[Action, dict[int, int]] = {Action.DELETE: {}, Action.SET_ASIDE: {}}
    withdrawals, links = {}, {}
    for change in changes:
        if change.memory and change.action in by_action:
            by_action[change.action][change.memory.id] = id(change)
        elif change.memory and change.reason == abstractions.OUTDATED:
            withdrawals[change.memory.id] = id(change)
        elif change.memory and change.action is Action.LINK_CONFLICT:
            links[change.memory.id, change.target_id] = id(change)
    found: set[int] = set()
    if doomed := by_action[Action.DELETE]:
        found.update(doomed[each] for each in relied_on(db, list(doomed)))
    if doubtful := by_action[Action.SET_ASIDE]:
        found.update(doubtful[each] for each in vouched_for(db, list(doubtful)))
    if withdrawals:
        found.update(withdrawals[each] for each in withdrawals.keys() - abstractions.outdated(db, withdrawals))
    if links:
        linked = store.linked(db, Edge.CONFLICTS_WITH, [pair[0] for pair in links])
        found.update(links[pair] for pair in links.keys() & linked)
    return found
