"""Whether a corpus's work is getting done and, if not, what to do about it."""

import time
from collections.abc import Iterator, Sequence

from backstory.common.counting import counted
from service.archive.sealing import UNWRITABLE
from service.catalog import Row
from service.catalog.connections import REFUSING
from service.foundation.content import Json
from service.foundation.slots import standing_aside
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.index import backlog
from service.index.generations import configured_name, list_generations
from service.jobs.depths import oldest_stuck_job, queue_depths
from service.jobs.heartbeats import SILENT_SECONDS, failing_chores, parts_alive
from service.jobs.queues import Queue
from service.maintenance.schedule import troubled_runs
from service.oversight.index_health import index_problems
from service.oversight.liveness import silences
from service.oversight.problem import Problem
from service.rebuilding.schedule import left_to_rebuild
from service.runtime import Runtime

_FAULTS = f"""
SELECT (SELECT count(*) FROM jobs WHERE corpus = %(corpus)s AND parked) AS parked,
       (SELECT count(*) FROM embedding_queue
        WHERE generation_id = ANY(%(generation_ids)s::int[]) AND strikes >= {backlog.STRIKES_TO_REFUSE} AND NOT waived
       ) AS refused,
       (SELECT error FROM mirrors JOIN shelves shelf ON shelf.id = shelf_id
        WHERE {VISIBLE} AND failed_at > now() - interval '1 day' ORDER BY failed_at DESC LIMIT 1
       ) AS export_error,
       (SELECT error ->> 'detail' FROM jobs WHERE queue = 'maintenance' AND state IN ('queued', 'running')
        AND corpus || '' = %(corpus)s AND starts_with(error ->> 'detail', %(unwritable)s) LIMIT 1
       ) AS archive_error,
       (SELECT error ->> 'detail' FROM jobs WHERE state IN ('queued', 'running') AND corpus || '' = %(corpus)s
        AND starts_with(error ->> 'detail', %(refusing)s) AND created_at < now() - interval '{SILENT_SECONDS} seconds'
        LIMIT 1
       ) AS catalog_error,
       current_setting('transaction_read_only')::boolean AS read_only
"""


def corpus_status(runtime: Runtime, grant: Grant) -> Json:
    """The counts are the whole corpus's. A problem that belongs to one scope is named only if the grant sees it."""
    corpus = grant.corpus
    with runtime.catalog.reading() as db:
        queues, to_rebuild = queue_depths(db, corpus), left_to_rebuild(db, corpus)
        wanted = configured_name(runtime.settings, corpus)
        generations = [each for each in list_generations(db, corpus) if each.active or each.name == wanted]
        generation_ids = [generation.id for generation in generations]
        embedding = backlog.backlog_size(db, generation_ids)
        faults = db.one(
            _FAULTS, generation_ids=generation_ids, unwritable=UNWRITABLE, refusing=REFUSING, **grant.params
        )
        alive = parts_alive(db)
        recorded_problems = [
            *_stuck_work(oldest_stuck_job(db, corpus), failing_chores(db)),
            *_other_problems(faults),
            *_maintenance_problems(troubled_runs(db, grant)),
        ]
    # Just after a start, or while Postgres is read-only, a missing heartbeat means nothing.
    silence_expected = time.monotonic() - runtime.started < SILENT_SECONDS or faults["read_only"]
    with standing_aside():  # these may wait for Redis or the provider
        problems = [
            *([] if silence_expected else silences(runtime, alive, queues)),
            *index_problems(runtime, generations, embedding["pending"], faults["refused"]),
            *recorded_problems,
        ]
    ages = [embedding["age_seconds"], *(queue["oldest_pending_seconds"] or 0 for queue in queues)]
    return {
        "state": "degraded" if problems else "ok",
        "pending": embedding["pending"] + to_rebuild + sum(queue["pending"] for queue in queues),
        "oldest_pending_seconds": round(max(ages), 3),
        "failed": faults["parked"],
        "to_rebuild": to_rebuild,
        "embedding_backlog": embedding["pending"],
        "queues": {name.value: 0 for name in Queue} | {queue["queue"]: queue["depth"] for queue in queues},
        "problems": [problem._asdict() for problem in problems],
    }


def _stuck_work(job: Row | None, chores: Sequence[str]) -> Iterator[Problem]:
    if job:
        others = f" ({job['jobs']} jobs are stuck)" if job["jobs"] > 1 else ""
        detail = f"A job of the kind {job['kind']} was stopped, and will be tried again{others}. {job['detail']}"
        remedy = "Look for a lock in Postgres, a stalled disk or too little memory. If the machine is only slow, raise "
        yield Problem("job_stuck", detail, f"{remedy}BACKSTORY_DEADLINE_FACTOR.")
    if chores:
        remedy = "The workers' logs say where. It is tried again by itself."
        yield Problem("chore_failing", f"Periodic work fails or hangs: {', '.join(chores)}.", remedy)


def _maintenance_problems(run_ids: Sequence[str]) -> Iterator[Problem]:
    if run_ids:
        detail = f"Beat's maintenance stopped short in {counted(len(run_ids), 'scope')}; consolidation goes on."
        remedy = f"`backstory maintain show {run_ids[0]}` says why. Mend the cause, or run it with `--force`."
        yield Problem("maintenance_stopped", detail, remedy)


def _other_problems(faults: Row) -> Iterator[Problem]:
    if detail := "The catalog is read-only." if faults["read_only"] else faults["catalog_error"]:
        remedy = "Check Postgres's disk and log, and that BACKSTORY_CATALOG is no standby. The work resumes by itself."
        yield Problem("catalog_failing", detail, remedy)
    if faults["parked"]:
        remedy = "See `backstory jobs list`, mend the cause, then `backstory jobs retry`."
        yield Problem(
            "jobs_parked", f"Parked after failing again and again: {counted(faults['parked'], 'job')}.", remedy
        )
    if faults["archive_error"]:
        remedy = "Check BACKSTORY_OBJECTS, and run `backstory archive verify`. The work resumes by itself."
        yield Problem("archive_failing", faults["archive_error"], remedy)
    if faults["export_error"]:
        remedy = "Check BACKSTORY_EXPORT_ROOT and export_dir; the next flush tries again."
        yield Problem("export_failing", f"The Markdown mirror was not written: {faults['export_error']}", remedy)
