"""Embedding passes: the same code behind `backstory embed`, beat and `POST /v2/index/passes`."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict

from service.catalog import Db
from service.foundation.content import Json
from service.foundation.errors import RevisionConflict
from service.index import backlog
from service.index.draining import Drainer, Report
from service.index.embedder import EmbedderError
from service.index.embedders import Embedders
from service.index.generations import Generation, adopt_settings, generation_by_id, list_generations, local_name
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.runtime import Runtime

REPORTS_KEPT = 1000
LOCAL_BATCH_SIZE = 256  # large, since the model's threads stand idle between batches

_SESSION_PAGE = """
SELECT uid, (SELECT projects FROM shelves WHERE id = shelf_id) AS projects
FROM sessions WHERE corpus = %(corpus)s AND uid > %(after)s AND namespace = '' AND erased_at IS NULL
ORDER BY uid LIMIT %(limit)s
"""

_CORPORA_WITH_WORK = f"""
SELECT DISTINCT corpus FROM generations generation WHERE NOT paused AND EXISTS (
    SELECT FROM embedding_queue WHERE generation_id = generation.id AND NOT waived AND {backlog.DUE_AGAIN}
)
UNION SELECT DISTINCT corpus FROM shelves shelf WHERE passages > 0 AND NOT EXISTS (
    SELECT FROM generations WHERE corpus = shelf.corpus AND name = %(local_name)s
) AND corpus IS DISTINCT FROM %(provider_corpus)s
UNION SELECT %(provider_corpus)s::text WHERE %(provider_corpus)s::text IS NOT NULL
"""


def run_pass(runtime: Runtime, generation: Generation) -> Iterator[Json]:
    """Walk the sessions a page at a time, draining a bounded number of batches after each, and report on each page."""
    with _sole_embedder(runtime, generation) as lock:
        if lock is None:
            busy = Report("deferred", reason="Another pass is running for this generation.")
            yield _page_report(runtime, generation, busy, skipped=[], after=None)
            return
        drainer = Drainer(runtime, generation, struck_before=lock.value("SELECT now()"))
        report = Report()
        for skipped, after in _session_pages(runtime, generation):
            # A provider that has just deferred is left alone for the rest of the pass.
            report = Report("deferred", reason=report.reason) if report.state == "deferred" else drainer.drain()
            yield _page_report(runtime, generation, report, skipped=skipped, after=after)


def run_configured_pass(runtime: Runtime) -> Iterator[Json]:
    """The provider's corpus, or else every corpus with the local model."""
    provider = runtime.settings.provider
    with runtime.catalog.reading() as db:
        corpora = [provider.corpus] if provider else db.column("SELECT DISTINCT corpus FROM shelves ORDER BY 1")
    for corpus in corpora:
        with runtime.catalog.writing() as db:
            generation = adopt_settings(db, runtime.settings, corpus)
        yield from run_pass(runtime, generation)


def pass_job(run: Run) -> Json:
    """One pass for each generation of the corpus that this worker can embed for. The backlog job does the rest."""
    adopt_settings(run.db, run.runtime.settings, run.corpus)
    generations = [each for each in list_generations(run.db, run.corpus) if run.runtime.part(Embedders).can_serve(each)]
    run.checkpoint({})
    reports: deque[Json] = deque(maxlen=REPORTS_KEPT)
    faults, unfinished = [], []
    for generation in generations:
        try:
            for report in run_pass(run.runtime, generation):
                reports.append(report)
                run.watchdog.note_progress()  # each page has committed its own vectors
        except EmbedderError as fault:
            faults.append(f"{generation.name}: {fault}")
        else:
            if reports[-1]["state"] == "bounded":
                unfinished.append(generation)
    for generation in unfinished:
        backlog.request_embedding(run.db, run.corpus, generation.id)
    if faults:
        run.checkpoint({})
        raise RevisionConflict(" ".join(faults))
    # Beat's passes have no reader, and their reports would fill the ledger.
    return {"reports": list(reports) if run.job["granted"] else []}


def backlog_job(run: Run) -> Json:
    """Embed what has just been queued, without waiting for the next pass."""
    with run.runtime.catalog.reading() as db:
        generation = generation_by_id(db, run.payload["generation_id"])
    # Once the provider has failed, only the scheduled passes try it, or each new message would be another request.
    if generation is None or generation.error or not run.runtime.part(Embedders).can_serve(generation):
        return {"state": "deferred"}
    with _sole_embedder(run.runtime, generation) as lock:
        if lock is None:
            # The lock's holder may be about to finish without having seen the newest entries, so come back shortly.
            backlog.request_embedding(run.db, run.corpus, generation.id, delay=1)
            return {"state": "deferred"}
        try:
            batch_size = None if generation.url else LOCAL_BATCH_SIZE
            report = Drainer(run.runtime, generation, struck_before=None, batch_size=batch_size).drain()
        except EmbedderError as fault:
            raise RevisionConflict(str(fault)) from None
    if report.state == "bounded":
        backlog.request_embedding(run.db, run.corpus, generation.id)
    return {"state": report.state, "embedded": len(report.embedded)}


def schedule_passes(runtime: Runtime) -> None:
    provider = runtime.settings.provider
    with runtime.catalog.writing() as db:
        corpora = db.column(
            _CORPORA_WITH_WORK, local_name=local_name(runtime.settings), provider_corpus=provider and provider.corpus
        )
        for corpus in sorted(corpora):
            enqueue(db, corpus, Work(Kind.EMBEDDING_PASS, {}, awaited=False, coalescing_key=corpus))


def _sole_embedder(runtime: Runtime, generation: Generation) -> AbstractContextManager[Db | None]:
    return runtime.catalog.exclusive(f"embedding {generation.id}")


def _session_pages(runtime: Runtime, generation: Generation) -> Iterator[tuple[list[str], str | None]]:
    """Yield each page's sessions that lie outside the grant, and the cursor, which is None on the last page."""
    limit = runtime.settings.embed_session_limit
    after: str | None = ""
    while after is not None:
        with runtime.catalog.reading() as db:
            sessions = db.rows(_SESSION_PAGE, corpus=generation.corpus, after=after, limit=limit + 1)
        after = sessions[limit - 1]["uid"] if len(sessions) > limit else None
        yield [session["uid"] for session in sessions[:limit] if not generation.covers(session["projects"])], after


def _page_report(
    runtime: Runtime, generation: Generation, report: Report, *, skipped: list[str], after: str | None
) -> Json:
    with runtime.catalog.reading() as db:
        size = backlog.backlog_size(db, [generation.id])
    return {
        "generation": generation.name,
        **asdict(report),
        "pending": size["pending"],
        "embedding_backlog_age_seconds": round(size["age_seconds"], 3),
        "skipped": skipped,
        "after": after,
    }
