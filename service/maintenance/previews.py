"""Keeps a preview's plan in its records, and reads it back, so that applying makes those changes and no others."""

from dataclasses import asdict
from datetime import datetime
from itertools import groupby

from service.catalog import Row
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.maintenance.plan import Abstraction, Action, Change, Memory, Plan, Stage, Step
from service.memories.abstractions import Group
from service.memories.store import Episode

# A job that starts again leaves out the steps that it has dealt with.
_RECORDS = """
SELECT stage, action, reason, target_id, draft, source_ids, step, planned FROM maintenance_changes
WHERE run_id = %(preview_id)s AND (step IS NULL OR step NOT IN (
    SELECT step FROM maintenance_changes WHERE run_id = %(run_id)s AND step IS NOT NULL
)) ORDER BY id
"""


def as_planned(change: Change, step: Step, *, part: int) -> Json:
    """What a change's record needs besides its columns. Steps of one `part` may be made in one transaction."""
    details = change.abstraction and asdict(change.abstraction.episode)
    return {
        "part": part,
        "changes_in_step": len(step.changes),
        "group": step.group and step.group._asdict(),
        "memory": change.memory and change.memory._asdict(),
        "sets": change.sets,
        "details": details and {name: value for name, value in details.items() if name != "content"},
    }


def replay(plan: Plan, preview_id: int, run_id: int) -> None:
    """Put the preview's steps into an empty plan."""
    records = plan.db.rows(_RECORDS, preview_id=preview_id, run_id=run_id)
    if any(record["planned"] is None for record in records):
        raise RevisionConflict("An earlier version of Backstory made this preview, so make a new one.")
    for _, part in groupby(records, key=lambda record: record["planned"]["part"]):
        steps = (_step(list(of_step)) for _, of_step in groupby(part, key=lambda record: record["step"]))
        plan.parts.append([step for step in steps if step])


def _step(records: list[Row]) -> Step | None:
    """None if a part of it went with a memory that was deleted."""
    planned = records[0]["planned"]
    if len(records) < planned["changes_in_step"]:
        return None
    return Step(list(map(_change, records)), planned["group"] and Group(**planned["group"]), records[0]["step"])


def _change(record: Row) -> Change:
    planned = record["planned"]
    change = Change(Stage(record["stage"]), Action(record["action"]), record["reason"], target_id=record["target_id"])
    if seen := planned["memory"]:
        times = {name: datetime.fromisoformat(seen[name]) for name in ("created_at", "revised_at")}
        change.memory, change.sets = Memory(**seen | times), planned["sets"]
    if details := planned["details"]:
        change.abstraction = Abstraction(Episode(record["draft"], **details), record["source_ids"])
    return change
