"""Beat's part: finds the scopes that have something to do, and clears away old records."""

import json
from dataclasses import asdict

from psycopg.types.json import Jsonb

from service.catalog import Db, Row
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.maintenance.consolidation import RIPE
from service.maintenance.options import Options
from service.maintenance.retirement import DECAYED
from service.memories.store import LIVE
from service.runtime import Runtime

KEEP_RUNS_DAYS = 90
KEEP_PREVIEWS_DAYS = 7

_PLAIN = json.dumps(asdict(Options()))

# The latest run of beat's optional stages on the row `shelf`, if it stopped short and nobody has forced a run since.
# Beat tries again within the hour, so an older one is of a scope that has nothing left to do.
_TROUBLE = f"""(
    SELECT * FROM (
        SELECT uid, state, options, started_by, finished_at FROM maintenance_runs
        WHERE shelf_id = shelf.id AND started_at > now() - interval '2 hours' AND CASE
            WHEN started_by IS NULL THEN state IN ('stopped', 'incomplete')
                OR (state = 'applied' AND options <> '{_PLAIN}'::jsonb)
            ELSE state = 'applied' AND (options -> 'force')::boolean
        END ORDER BY started_at DESC LIMIT 1
    ) latest WHERE state <> 'applied'
)"""

_TROUBLED_RUNS = f"SELECT uid FROM shelves shelf, LATERAL {_TROUBLE} trouble WHERE {VISIBLE} AND holds = 'memories'"

# A scope whose job is waiting, running or parked gets no second one.
_IDLE_SCOPES = f"""
SELECT id, corpus, changed_at, EXISTS {_TROUBLE} AS troubled
FROM shelves shelf WHERE holds = 'memories' AND live_memories > 0 AND id <> ALL(ARRAY(
    SELECT (payload ->> 'shelf_id')::int FROM jobs
    WHERE queue = 'maintenance' AND state IN ('queued', 'running') AND kind = '{Kind.MAINTAIN.value}'
    UNION ALL SELECT (payload ->> 'shelf_id')::int FROM jobs WHERE parked AND kind = '{Kind.MAINTAIN.value}'
))
"""

_WITH_NEW_MEMORIES = f"""{_IDLE_SCOPES}
AND (SELECT 1 FROM memories WHERE shelf_id = shelf.id AND status = 'new' AND level = 0 AND {RIPE} LIMIT 1) IS NOT NULL
"""

_DUE_FOR_REVIEW = f"""
SELECT scope.* FROM ({_IDLE_SCOPES}) scope LEFT JOIN LATERAL (
    SELECT state, finished_at FROM maintenance_runs
    WHERE shelf_id = scope.id AND started_by IS NULL AND options = %(options)s::jsonb ORDER BY id DESC LIMIT 1
) latest ON true
WHERE NOT troubled AND (
    latest.state = 'incomplete'
    OR (%(follows_changes)s AND coalesce(scope.changed_at > latest.finished_at, true))
    OR (SELECT 1 FROM memories WHERE %(below)s > 0 AND shelf_id = scope.id AND {LIVE} AND NOT pinned AND NOT spared
        AND {DECAYED} LIMIT 1) IS NOT NULL
)
"""

# The cause may have been mended if the settings or the memories have changed, and an endpoint may come back by itself.
# The pause doubles with each run that stopped short in the last hour, from 10 seconds to about 10 minutes.
_WORTH_RETRYING = f"""
SELECT shelf.* FROM ({_IDLE_SCOPES}) shelf, LATERAL {_TROUBLE} trouble
WHERE trouble.finished_at < now() - CASE
    WHEN trouble.options <> %(options)s::jsonb THEN interval '10 seconds'
    WHEN trouble.state = 'incomplete' OR shelf.changed_at > trouble.finished_at THEN interval '5 seconds' * 2 ^ (
        SELECT least(count(*), 7) FROM maintenance_runs WHERE shelf_id = shelf.id AND started_by IS NULL
            AND state IN ('stopped', 'incomplete') AND started_at > now() - interval '1 hour'
    )
    ELSE interval '1 hour'
END
"""

_PRUNE = f"""
DELETE FROM maintenance_runs WHERE id = ANY(ARRAY(
    SELECT id FROM maintenance_runs WHERE started_at < now() - interval '{KEEP_PREVIEWS_DAYS} days'
        AND (state IN ('previewed', 'stopped') OR started_at < now() - interval '{KEEP_RUNS_DAYS} days') LIMIT 1000
))
"""


def schedule_consolidation(runtime: Runtime) -> None:
    with runtime.catalog.writing() as db:
        for scope in db.rows(_WITH_NEW_MEMORIES):
            # While an optional stage is stopped or failing, consolidation goes on without it.
            _request(db, scope, Options() if scope["troubled"] else Options.for_beat(runtime.settings))


def schedule_reviews(runtime: Runtime) -> None:
    """The optional stages also have work where nothing is new: memories decay, and are edited by hand."""
    options = Options.for_beat(runtime.settings)
    if options == Options():
        return
    with runtime.catalog.writing() as db:
        for scope in db.rows(
            _DUE_FOR_REVIEW,
            options=Jsonb(asdict(options)),
            follows_changes=bool(options.abstractor) or "duplicate" in options.collector,
            k=options.retire_decay_k,
            below=options.confidence_floor,
        ):
            _request(db, scope, options)


def retry_troubled_scopes(runtime: Runtime) -> None:
    """A run that goes through is what tells status that the cause has been mended."""
    options = Options.for_beat(runtime.settings)
    with runtime.catalog.writing() as db:
        for scope in db.rows(_WORTH_RETRYING, options=Jsonb(asdict(options))):
            # With the optional stages turned off there is nothing to force, but only a forced run ends the trouble.
            _request(db, scope, Options(force=True) if options == Options() else options)


def troubled_runs(db: Db, grant: Grant) -> list[str]:
    return db.column(_TROUBLED_RUNS, **grant.params)


def prune_runs(runtime: Runtime) -> None:
    with runtime.catalog.writing() as db:
        db.execute(_PRUNE)


def _request(db: Db, scope: Row, options: Options) -> None:
    payload = {"shelf_id": scope["id"], "options": asdict(options)}
    enqueue(
        db, scope["corpus"], Work(Kind.MAINTAIN, payload, awaited=False, bulk=True, coalescing_key=str(scope["id"]))
    )
