"""Takes a run back, newest change first, leaving alone whatever has changed since."""

from collections.abc import Sequence

from service.catalog import LARGEST_INTEGER, Db, Row
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.grants import Grant
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.maintenance.plan import Action
from service.maintenance.reading import require_run
from service.maintenance.retirement import relied_on
from service.maintenance.runs import require_maintainer, scope_to_itself
from service.maintenance.writing import current_rows, write_columns
from service.memories.deletion import delete_memories
from service.memories.scopes import lock_every_scope
from service.memories.store import LIVE, Edge, Status

CHANGES_AT_ONCE = 500

_LATEST = f"""
SELECT * FROM maintenance_changes WHERE run_id = %(run_id)s AND id < %(before)s::int8 AND state = 'applied'
ORDER BY id DESC LIMIT {CHANGES_AT_ONCE}
"""

_HAS_LIVE_TWIN = f"""
SELECT id FROM memories memory WHERE id = ANY(%(ids)b::int8[]) AND NOT {LIVE} AND level = 0 AND (
    SELECT 1 FROM memories WHERE content_hash = memory.content_hash AND shelf_id + 0 = memory.shelf_id
        AND {LIVE} LIMIT 1
) IS NOT NULL
"""

# If one of its restatements can't come back, a survivor keeps what it took from them.
_STILL_STANDING_IN = """
SELECT target_id FROM maintenance_changes change
WHERE target_id = ANY(%(ids)b::int8[]) AND run_id + 0 = %(run_id)s AND before IS NOT NULL AND state <> 'undone'
    AND version <> (SELECT version FROM memories WHERE id = change.memory_id)
"""

_UNLINK = """
DELETE FROM edges WHERE memory_id = ANY(%(ids)b::int8[]) AND (memory_id, type, target_id) IN (
    SELECT * FROM unnest(%(ids)b::int8[], %(types)s::text[], %(targets)b::int8[])
)
"""

_WITHDRAW_SUPPORT = """
DELETE FROM supports WHERE memory_id = ANY(%(ids)b::int8[]) AND (memory_id, session_id) IN (
    SELECT * FROM unnest(%(ids)b::int8[], %(sessions)b::int8[])
)
"""

# An undone abstraction is deleted, and its record must outlast it.
_MARK = """
UPDATE maintenance_changes SET state = %(state)s,
    memory_id = CASE WHEN action <> 'abstract' OR %(state)s <> 'undone' THEN memory_id END
WHERE run_id = %(run_id)s AND id = ANY(%(ids)b::int8[])
"""

_CLOSE = """
UPDATE maintenance_runs SET state = 'undone', undone_by = %(by)s, undone_at = now(), undo = (
    SELECT jsonb_build_object(
        'restored', count(*) FILTER (WHERE state = 'undone'),
        'left_alone', count(*) FILTER (WHERE state = 'left_alone' AND action <> 'delete'),
        'deleted', count(*) FILTER (WHERE action = 'delete')
    ) FROM maintenance_changes WHERE run_id = %(id)s
) WHERE id = %(id)s AND state <> 'undone'
"""


def accept_undo(db: Db, grant: Grant, uid: str) -> Work:
    record = require_run(db, grant, uid)
    require_maintainer(grant, record["scope"])
    if record["options"]["dry_run"] or record["state"] == "stopped":
        raise RevisionConflict("The run changed nothing, so there is nothing to undo.")
    return Work(Kind.UNDO_MAINTENANCE, {"run_id": uid}, awaited=False)


def undo(run: Run) -> Json:
    db, record = run.db, require_run(run.db, run.grant, run.payload["run_id"])
    with scope_to_itself(run, record["shelf_id"]):
        before = LARGEST_INTEGER
        while True:
            lock_every_scope(db, run.corpus)  # since abstractions are deleted
            if not (changes := db.rows(_LATEST, run_id=record["id"], before=before)):
                break
            _take_back(db, run.corpus, record["id"], changes)
            run.checkpoint({})
            before = changes[-1]["id"]
        db.execute("UPDATE abstracted_groups SET spared = true WHERE run_id = %(id)s", id=record["id"])
        db.execute(_CLOSE, id=record["id"], by=run.grant.principal)
        run.checkpoint({})
    return {"run_id": record["uid"]}


def _take_back(db: Db, corpus: str, run_id: int, changes: Sequence[Row]) -> None:
    ids = [change["memory_id"] for change in changes if change["memory_id"]]
    current = current_rows(db, ids)
    versions = {memory_id: row["version"] for memory_id, row in current.items()}
    abstractions = [change["memory_id"] for change in changes if change["action"] == Action.ABSTRACT]
    twinned = set(db.column(_HAS_LIVE_TWIN, ids=ids))
    blocked = relied_on(db, abstractions) | set(db.column(_STILL_STANDING_IN, ids=ids, run_id=run_id))
    columns: dict[int, Json] = {}
    undone = []
    for change in changes:
        memory_id, before = change["memory_id"], change["before"]
        if change["action"] != Action.LINK_CONFLICT:
            if not memory_id or memory_id in blocked or versions[memory_id] != change["version"]:
                continue
            if before and memory_id in twinned and Status(before["status"]).is_live:
                continue
        undone.append(change)
        if before:
            # The version goes back too, so that the run before this one can be undone in its turn.
            versions[memory_id] = before["version"]
            columns[memory_id] = {**columns.get(memory_id, {}), **before, "spared": True}
    write_columns(db, columns, current)
    _unlink(db, undone)
    restored = {change["id"] for change in undone}
    db.execute(_MARK, run_id=run_id, ids=list(restored), state="undone")
    db.execute(_MARK, run_id=run_id, ids=list({change["id"] for change in changes} - restored), state="left_alone")
    if made := [change["memory_id"] for change in undone if change["action"] == Action.ABSTRACT]:
        delete_memories(db, corpus, made)


def _unlink(db: Db, undone: Sequence[Row]) -> None:
    edges = [
        (change["target_id"], Edge.SUPERSEDES.value, change["memory_id"])
        if change["action"] == Action.MERGE
        else (change["memory_id"], Edge.CONFLICTS_WITH.value, change["target_id"])
        for change in undone
        if change["action"] in (Action.MERGE, Action.LINK_CONFLICT)
    ]
    if edges:
        ids, types, targets = map(list, zip(*edges, strict=True))
        db.execute(_UNLINK, ids=ids, types=types, targets=targets)
    if gained := [(change["memory_id"], each) for change in undone for each in change["gained_sessions"] or ()]:
        ids, sessions = map(list, zip(*gained, strict=True))
        db.execute(_WITHDRAW_SUPPORT, ids=ids, sessions=sessions)
