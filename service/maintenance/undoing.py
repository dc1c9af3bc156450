"""Takes a run back, newest change first, leaving alone whatever has changed since."""

from collections.abc import Sequence
from typing import Any

from service.catalog import LARGEST_INTEGER, Db, Row
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.grants import Grant
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.maintenance.plan import Action, batched, current_rows
from service.maintenance.reading import require_run
from service.maintenance.retirement import relied_on
from service.maintenance.runs import require_maintainer, scope_to_itself
from service.memories import abstractions, corrections, rewriting, store
from service.memories.deletion import delete_memories
from service.memories.run_records import mark_records
from service.memories.scopes import lock_every_scope
from service.memories.settling import settle
from service.memories.store import Edge, Status

CHANGES_AT_ONCE = 500

_LATEST = f"""
SELECT * FROM maintenance_changes WHERE run_id = %(run_id)s AND id < %(before)s::int8 AND state = 'applied'
ORDER BY id DESC LIMIT {CHANGES_AT_ONCE}
"""

# The newest run that changed one of the same memories afterwards, and has not been undone.
_LATER_RUN = """
SELECT uid FROM maintenance_runs WHERE id = (
    SELECT later.run_id FROM maintenance_changes own, LATERAL (
        SELECT id, run_id FROM maintenance_changes WHERE memory_id = own.memory_id AND id > own.id
            AND run_id + 0 <> own.run_id AND state = 'applied' AND before IS NOT NULL OFFSET 0
    ) later WHERE own.run_id = %(id)s AND own.state = 'applied' AND own.version IS NOT NULL
    ORDER BY later.id DESC LIMIT 1
)
"""

# If one of its restatements can't come back, a survivor keeps what it took from them.
_STILL_STANDING_IN = """
SELECT target_id FROM maintenance_changes change
WHERE target_id = ANY(%(ids)b::int8[]) AND run_id + 0 = %(run_id)s AND before IS NOT NULL AND state <> 'undone'
    AND version <> (SELECT version FROM memories WHERE id = change.memory_id)
"""

_RESTORED = """
SELECT DISTINCT memory_id FROM maintenance_changes WHERE run_id = %(id)s AND state = 'undone' AND before IS NOT NULL
"""

_CLOSE = """
UPDATE maintenance_runs SET state = 'undone', undone_by = %(by)s, undone_at = now(), undo = (
    SELECT jsonb_build_object(
        'restored', count(*) FILTER (WHERE state = 'undone'),
        'left_alone', count(*) FILTER (WHERE state = 'left_alone' AND action <> 'delete'),
        'deleted', count(*) FILTER (WHERE action = 'delete' AND state <> 'skipped')
    ) FROM maintenance_changes WHERE run_id = %(id)s
) WHERE id = %(id)s AND state <> 'undone'
"""


def accept_undo(db: Db, grant: Grant, uid: str) -> Work:
    record = require_run(db, grant, uid)
    require_maintainer(grant, record["scope"])
    if record["options"]["dry_run"] or record["state"] == "stopped":
        raise RevisionConflict("The run changed nothing, so there is nothing to undo.")
    _refuse_if_built_on(db, record)
    return Work(Kind.UNDO_MAINTENANCE, {"run_id": uid}, awaited=False)


def undo(run: Run) -> Json:
    db, record = run.db, require_run(run.db, run.grant, run.payload["run_id"])
    with scope_to_itself(run, record["shelf_id"]):
        _refuse_if_built_on(db, record)
        before = LARGEST_INTEGER
        while True:
            lock_every_scope(db, run.corpus)  # since abstractions are deleted
            if not (changes := db.rows(_LATEST, run_id=record["id"], before=before)):
                break
            _take_back(db, run.corpus, record["id"], changes)
            run.checkpoint({})
            before = changes[-1]["id"]
        # This waits until all is back, or an abstraction that returns before its source would be withdrawn again.
        for ids in batched(db.column(_RESTORED, id=record["id"]), CHANGES_AT_ONCE):
            lock_every_scope(db, run.corpus)
            settle(db, run.corpus, ids, spare_pins=True)
            run.checkpoint({})
        abstractions.spare_groups(db, record["id"])
        db.execute(_CLOSE, id=record["id"], by=run.grant.principal)
        run.checkpoint({})
    return {"run_id": record["uid"]}


def _refuse_if_built_on(db: Db, record: Row) -> None:
    """Otherwise the changes that the later run built on could never be taken back."""
    if later := db.value(_LATER_RUN, id=record["id"]):
        raise RevisionConflict(f"A later run ({later}) changed some of the same memories. Undo that one first.")


def _take_back(db: Db, corpus: str, run_id: int, changes: Sequence[Row]) -> None:
    current = current_rows(db, [each for c in changes for each in (c["memory_id"], c["target_id"]) if each])
    undone, columns = _reversible(db, run_id, changes, current)
    rewriting.write_columns(db, columns, current)
    merges = [(change["target_id"], change["memory_id"]) for change in undone if change["action"] == Action.MERGE]
    links = [(c["memory_id"], c["target_id"]) for c in undone if c["action"] == Action.LINK_CONFLICT]
    store.unlink(db, Edge.SUPERSEDES, merges)
    store.unlink(db, Edge.CONFLICTS_WITH, links)
    rewriting.withdraw_support(db, [(c["memory_id"], each) for c in undone for each in c["gained_sessions"] or ()])
    restored = {change["id"] for change in undone}
    mark_records(db, run_id, restored, "undone")
    mark_records(db, run_id, {change["id"] for change in changes} - restored, "left_alone")
    if made := [change["memory_id"] for change in undone if change["action"] == Action.ABSTRACT]:
        delete_memories(db, corpus, made)


def _reversible(
    db: Db, run_id: int, changes: Sequence[Row], current: dict[int, Row]
) -> tuple[list[Row], dict[int, Json]]:
    """The changes that can be taken back, and the columns that this gives their memories."""
    ids = [change["memory_id"] for change in changes if change["memory_id"]]
    made = [change["memory_id"] for change in changes if change["action"] == Action.ABSTRACT]
    blocked = relied_on(db, made) | set(db.column(_STILL_STANDING_IN, ids=ids, run_id=run_id))
    barred = corrections.barred(db, ids)
    columns: dict[int, Json] = {}

    def now(memory_id: int, name: str) -> Any:
        return columns.get(memory_id, {}).get(name, current[memory_id][name])

    def can_be_undone(change: Row) -> bool:
        memory_id, before, survivor = change["memory_id"], change["before"], change["target_id"]
        if not memory_id or memory_id in blocked or now(memory_id, "version") != change["version"]:
            return False
        returns = before and Status(before["status"]).is_live and not Status(now(memory_id, "status")).is_live
        # A restatement mustn't return once its statement has been corrected or retired.
        return not returns or (memory_id not in barred and (not survivor or Status(now(survivor, "status")).is_live))

    undone = []
    for change in changes:
        if change["action"] == Action.LINK_CONFLICT or can_be_undone(change):
            undone.append(change)
            if before := change["before"]:
                # The version goes back too, so that the run before this one can be undone in its turn.
                columns[change["memory_id"]] = {**columns.get(change["memory_id"], {}), **before, "spared": True}
    return undone, columns
