"""What an admin does to generations: look, pause, resume, activate and drop."""

import time
from datetime import datetime

from backstory.common.counting import counted
from service.catalog import Db
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.foundation.slots import standing_aside
from service.grants import Grant
from service.grants.grant import VISIBLE
from service.index import backlog, generations, vectors
from service.index.generations import Generation, generation_named
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.runtime import Runtime

FAILURES_LISTED = 100
CATCH_UP_SECONDS = 2
_REFUSED = f"strikes >= {backlog.STRIKES_TO_REFUSE}"

# An admin of every project is shown counts for the whole corpus, since activation waits for all of it.
_COUNTED = f"""generation_id = %(id)s AND shelf_id IN (
    SELECT id FROM shelves shelf WHERE corpus = %(corpus)s AND ('*' = ANY(%(granted)s::text[]) OR {VISIBLE})
)"""

_COVERAGE = f"""
SELECT (SELECT coalesce(sum(vectors), 0)::bigint FROM vector_totals WHERE {_COUNTED}) AS embedded,
       count(*) FILTER (WHERE NOT waived AND NOT {_REFUSED}) AS pending,
       count(*) FILTER (WHERE NOT waived AND {_REFUSED}) AS refused,
       count(*) FILTER (WHERE waived) AS waived
FROM embedding_queue WHERE {_COUNTED}
"""

_FAILURES = f"""
SELECT passage.chunk_id, entry.strikes AS attempts, entry.waived, entry.error
FROM embedding_queue entry
JOIN passages passage ON passage.id = entry.passage_id JOIN shelves shelf ON shelf.id = entry.shelf_id
WHERE entry.generation_id = %(id)s AND entry.strikes > 0 AND {VISIBLE} LIMIT {FAILURES_LISTED}
"""

_VISIBLE_SESSIONS = f"""
SELECT uid FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id
WHERE session.corpus = %(corpus)s AND uid = ANY(%(uids)s::text[]) AND erased_at IS NULL AND {VISIBLE}
"""

_MISSING = """
SELECT count(*) AS passages, count(*) FILTER (WHERE strikes > 0) AS refused
FROM embedding_queue WHERE generation_id = %(id)s AND NOT waived AND enqueued_at <= %(asked_at)s
"""


class CatchingUp(RevisionConflict):
    """A generation still lacks some vectors, but they are being made, so it is worth trying again in a moment."""


def describe(db: Db, grant: Grant, generation: Generation) -> Json:
    coverage = db.one(_COVERAGE, id=generation.id, **grant.params)
    shown = ("name", "model", "dimension", "projects", "url", "token_variable", "active", "paused", "error")
    return {
        **{name: getattr(generation, name) for name in shown},
        "coverage": {"passages": sum(coverage.values()), **coverage},
        "failures": db.rows(_FAILURES, id=generation.id, **grant.params),
    }


def present_pass(db: Db, grant: Grant, result: Json) -> Json:
    """A pass walks the whole corpus, but its reports name only the sessions that the reader can see."""
    named = [uid for report in result["reports"] for uid in [report["after"], *report["skipped"]] if uid]
    visible = set(db.column(_VISIBLE_SESSIONS, uids=named, **grant.params))
    for report in result["reports"]:
        report["skipped"] = [uid for uid in report["skipped"] if uid in visible]
        report["after"] = report["after"] and (report["after"] if report["after"] in visible else "")
    return result


def set_paused(db: Db, generation: Generation, *, paused: bool) -> None:
    """Resuming also gives every refused text another chance."""
    generations.set_paused(db, generation.id, paused=paused)
    if not paused:
        backlog.forgive_strikes(db, generation.id)
        backlog.request_embedding(db, generation.corpus, generation.id)


def activate(runtime: Runtime, corpus: str, name: str, *, waive: bool) -> None:
    """Switch search to it, if every passage that exists now has a vector or is waived."""
    with runtime.catalog.reading() as db:
        asked_at = db.value("SELECT now()")
    # While sessions keep coming, the queue is never empty. So only the passages that were stored before this request
    # count, and they get a moment to be embedded.
    deadline = time.monotonic() + CATCH_UP_SECONDS
    while True:
        try:
            with runtime.catalog.writing() as db:
                return _switch_to(db, generation_named(db, corpus, name), waive=waive, asked_at=asked_at)
        except CatchingUp:
            if time.monotonic() > deadline:
                raise
        with standing_aside():
            time.sleep(CATCH_UP_SECONDS / 10)


def _switch_to(db: Db, generation: Generation, *, waive: bool, asked_at: datetime) -> None:
    if waive:
        backlog.waive_struck_entries(db, generation.id)
    if (missing := db.one(_MISSING, id=generation.id, asked_at=asked_at))["passages"]:
        refused = f" The provider refuses {missing['refused']}, which can be waived." if missing["refused"] else ""
        refusal = RevisionConflict if refused or generation.paused else CatchingUp
        raise refusal(f"{generation.name} lacks vectors for {counted(missing['passages'], 'passage')}.{refused}")
    backlog.lock_corpus(db, generation.corpus, shared=False)
    generation_named(db, generation.corpus, generation.name)  # it may have been dropped meanwhile
    generations.make_active(db, generation)


def drop(db: Db, generation: Generation) -> None:
    backlog.lock_corpus(db, generation.corpus, shared=False)
    if not generations.delete_if_inactive(db, generation.id):
        raise RevisionConflict(f"{generation.name} is active; activate another generation before dropping it.")
    backlog.clear_generation(db, generation.id)
    enqueue(db, generation.corpus, Work(Kind.DROP_VECTORS, {"generation_id": generation.id}, awaited=False))


def drop_vectors(run: Run) -> Json:
    """Clear away what a dropped generation leaves."""
    while vectors.drop_some_vectors(run.db, run.payload["generation_id"]):
        run.checkpoint({})
    return {}
