"""Accepts a run, and drives it through the stages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from psycopg.types.json import Jsonb

from service.catalog import Db, Row
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.foundation.settings import Settings
from service.grants import Grant, Role
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run, Wait
from service.maintenance import abstraction, collector, consolidation, previews, retirement
from service.maintenance.abstractors import ABSTRACTORS
from service.maintenance.applying import Applier
from service.maintenance.options import Options
from service.maintenance.plan import Action, Plan, Stage
from service.maintenance.reading import require_run
from service.memories.run_records import drop_planned_records
from service.memories.scopes import ORG, ensure_scope
from service.memories.store import Status

STAGES: Sequence[Callable[[Plan], None]] = (
    consolidation.consolidate,
    abstraction.abstract,
    retirement.retire,
    collector.collect,
    abstraction.withdraw_outdated,
)
SMALLEST_GUARDED_SCOPE = 20
LARGEST_SHARE_RETIRED = 1 / 5

# A job that starts again goes on with the same record.
_OPEN = """
INSERT INTO maintenance_runs (uid, shelf_id, started_by, options, preview_id)
VALUES (%(uid)s, %(shelf_id)s, %(by)s, %(options)s, %(preview_id)s)
ON CONFLICT (uid) DO UPDATE SET state = maintenance_runs.state RETURNING id, state
"""

_CLOSE = """
UPDATE maintenance_runs SET state = %(state)s, detail = %(detail)s, skipped = %(skipped)s,
    finished_at = clock_timestamp(), counts = (
        SELECT coalesce(jsonb_agg(counted), '[]') FROM (
            SELECT stage, action, count(*) FROM maintenance_changes
            WHERE run_id = %(id)s AND state <> 'skipped' GROUP BY 1, 2
        ) counted
    )
WHERE id = %(id)s
"""

_APPLIED_AS = "SELECT uid, state FROM maintenance_runs WHERE preview_id = %(id)s AND uid <> %(uid)s"
_MADE = "SELECT count(*) FROM maintenance_changes WHERE run_id = %(id)s AND state = 'applied'"


def accept_run(db: Db, grant: Grant, settings: Settings, *, scope: str, **asked: Any) -> Work:
    options = Options(**asked)
    require_maintainer(grant, scope)
    _require_abstractor(options, settings)
    return Work(Kind.MAINTAIN, {"shelf_id": ensure_scope(db, grant, scope), "options": asdict(options)}, awaited=False)


def accept_application(db: Db, grant: Grant, uid: str, *, force: bool = False) -> Work:
    """Apply a preview, or the plan of a run that the guard stopped."""
    preview = require_run(db, grant, uid)
    require_maintainer(grant, preview["scope"])
    if preview["state"] not in ("previewed", "stopped"):
        raise RevisionConflict(f"The run is {preview['state']}; only one that is previewed or stopped can be applied.")
    options = {**preview["options"], "dry_run": False, "force": force or preview["options"]["force"]}
    return Work(Kind.MAINTAIN, {"shelf_id": preview["shelf_id"], "options": options, "preview": uid}, awaited=False)


def require_maintainer(grant: Grant, scope: str) -> None:
    if scope == ORG:
        grant.require(Role.APPROVE, "maintain the organisation's memories")


def maintain(run: Run) -> Json:
    db, shelf_id, options = run.db, run.payload["shelf_id"], Options(**run.payload["options"])
    uid, by = f"run_{run.job['id'][:24]}", run.job["granted"] and run.grant.principal
    with scope_to_itself(run, shelf_id):
        preview = require_run(db, run.grant, run.payload["preview"]) if "preview" in run.payload else None
        if preview is None:
            _require_abstractor(options, run.runtime.settings)  # a worker's settings may not be the API's
        elif earlier := db.row(_APPLIED_AS, id=preview["id"], uid=uid):
            if earlier["state"] == "undone":
                raise RevisionConflict(f"The run that applied it ({earlier['uid']}) was undone. Make a new preview.")
            return {"run_id": earlier["uid"]}
        origin = {"by": by, "options": Jsonb(run.payload["options"]), "preview_id": preview and preview["id"]}
        record = db.one(_OPEN, uid=uid, shelf_id=shelf_id, **origin)
        if record["state"] == "running":
            plan = Plan(db, run.runtime.settings, shelf_id, options, scheduled=not by)
            if preview:
                outcome = _apply_preview(run, plan, record["id"], preview)
            else:
                outcome = _plan_and_apply(run, plan, record["id"])
            db.execute(_CLOSE, id=record["id"], **outcome)
            run.checkpoint({})
    return {"run_id": uid}


@contextmanager
def scope_to_itself(run: Run, shelf_id: int) -> Iterator[None]:
    """Keeps other runs and undos out. The block must commit its work before it ends."""
    with run.runtime.catalog.exclusive(f"maintenance of {shelf_id}") as held:
        if held is None:
            raise Wait("Another maintenance run has the scope.")
        yield


def _require_abstractor(options: Options, settings: Settings) -> None:
    if options.abstractor:
        ABSTRACTORS[options.abstractor](settings)  # it refuses if it isn't set up


def _plan_and_apply(run: Run, plan: Plan, run_id: int) -> Json:
    options = plan.options
    drop_planned_records(run.db, run_id)
    run.checkpoint({})
    for stage in STAGES:
        stage(plan)
    objection = None if options.force else _objection(plan)
    if objection and not options.dry_run:
        plan.drop_deferred()  # nobody asked for a preview, and a model's drafts cost money
    skipped = _carry_out(Applier(run, plan, run_id, preview=options.dry_run or bool(objection)))
    failure = plan.failures and f"Not every group was abstracted: {plan.failures[-1]}. The next run tries the rest."
    state = "previewed" if options.dry_run else "stopped" if objection else "incomplete" if failure else "applied"
    return {"state": state, "detail": objection or failure or None, "skipped": skipped}


def _apply_preview(run: Run, plan: Plan, run_id: int, preview: Row) -> Json:
    """A refusal comes before the first commit, so it leaves no record and the preview can still be applied."""
    previews.replay(plan, preview["id"], run_id)
    starting = run.progress is None
    if starting and not plan.options.force and (objection := _objection(plan)):
        raise RevisionConflict(objection)
    run.checkpoint({})
    made = run.db.value(_MADE, id=run_id) + len(list(plan.changes()))
    made -= _carry_out(Applier(run, plan, run_id, preview=False))
    # Counted from the preview, since a change whose memory has been deleted has no record left.
    previewed = sum(counted["count"] for counted in preview["counts"])
    skipped = previewed - made
    detail = f"Of the {previewed} previewed changes, {skipped} no longer held." if skipped else None
    return {"state": "applied", "detail": detail, "skipped": skipped}


def _carry_out(applier: Applier) -> int:
    """Return how many changes were skipped."""
    plan = applier.plan
    if plan.options.retire_below is not None and not applier.preview:
        retirement.refresh_confidence(applier.run, plan.shelf_id, plan.options.retire_decay_k)
    applier.carry_out()
    return applier.skipped


def _objection(plan: Plan) -> str | None:
    retired = [
        change.memory
        for change in plan.changes()
        if change.memory and change.action in (Action.RETIRE, Action.DELETE) and change.stage is not Stage.ABSTRACTION
    ]
    size = plan.db.value("SELECT live_memories FROM shelves WHERE id = %(id)s", id=plan.shelf_id)
    size += sum(not Status(memory.status).is_live for memory in retired)
    if size >= SMALLEST_GUARDED_SCOPE and len(retired) > size * LARGEST_SHARE_RETIRED:
        return f"It would retire {len(retired)} of {size} memories, over a fifth, so it changes nothing unless forced."
    return None
