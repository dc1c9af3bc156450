"""Accepts a run, and drives it through the stages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from psycopg.types.json import Jsonb

from service.catalog import Db
from service.foundation.content import Json
from service.foundation.settings import Settings
from service.grants import Grant, Role
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.runner import Run, Wait
from service.maintenance import abstraction, collector, consolidation, retirement
from service.maintenance.abstractors import ABSTRACTORS
from service.maintenance.applying import Applier
from service.maintenance.options import Options
from service.maintenance.plan import Action, Plan, Stage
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
INSERT INTO maintenance_runs (uid, shelf_id, started_by, options) VALUES (%(uid)s, %(shelf_id)s, %(by)s, %(options)s)
ON CONFLICT (uid) DO UPDATE SET state = maintenance_runs.state RETURNING id, state
"""

_CLOSE = """
UPDATE maintenance_runs SET state = %(state)s, detail = %(detail)s, skipped = %(skipped)s,
    finished_at = clock_timestamp(), counts = (
        SELECT coalesce(jsonb_agg(counted), '[]') FROM (
            SELECT stage, action, count(*) FROM maintenance_changes WHERE run_id = %(id)s GROUP BY 1, 2
        ) counted
    )
WHERE id = %(id)s
"""


def accept_run(db: Db, grant: Grant, settings: Settings, *, scope: str, **asked: Any) -> Work:
    options = Options(**asked)
    require_maintainer(grant, scope)
    _require_abstractor(options, settings)
    return Work(Kind.MAINTAIN, {"shelf_id": ensure_scope(db, grant, scope), "options": asdict(options)}, awaited=False)


def require_maintainer(grant: Grant, scope: str) -> None:
    if scope == ORG:
        grant.require(Role.APPROVE, "maintain the organisation's memories")


def maintain(run: Run) -> Json:
    db, shelf_id, options = run.db, run.payload["shelf_id"], Options(**run.payload["options"])
    uid, by = f"run_{run.job['id'][:24]}", run.job["granted"] and run.grant.principal
    _require_abstractor(options, run.runtime.settings)  # a worker's settings may not be the API's
    with scope_to_itself(run, shelf_id):
        record = db.one(_OPEN, uid=uid, shelf_id=shelf_id, by=by, options=Jsonb(run.payload["options"]))
        if record["state"] == "running":
            db.execute("DELETE FROM maintenance_changes WHERE run_id = %(id)s AND state = 'planned'", id=record["id"])
            run.checkpoint({})
            plan = Plan(db, run.runtime.settings, shelf_id, options, scheduled=not by)
            db.execute(_CLOSE, id=record["id"], **_plan_and_apply(run, plan, record["id"]))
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
    for stage in STAGES:
        stage(plan)
    objection = None if options.force else _objection(plan)
    if objection and not options.dry_run:
        plan.drop_deferred()  # nobody asked for drafts, and a model's cost money
    applier = Applier(run, plan, run_id, preview=options.dry_run or bool(objection))
    if options.retire_below is not None and not applier.preview:
        retirement.refresh_confidence(run, plan.shelf_id, options.retire_decay_k)
    applier.carry_out()
    failure = plan.failures and f"Not every group was abstracted: {plan.failures[-1]}. The next run tries the rest."
    state = "previewed" if options.dry_run else "stopped" if objection else "incomplete" if failure else "applied"
    return {"state": state, "detail": objection or failure or None, "skipped": applier.skipped}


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
