"""Redacts a corpus again with today's rules, by asking each concept to redact its copies.

A step is one session or one page of rows. It can be repeated, and is committed with its place and the receipt so far.
Nothing depends on an earlier job's having finished, so running it again always mends what one left.
"""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from service.archive.redacting import redact_objects
from service.foundation.content import Json
from service.grants import EVERY_PROJECT, Grant
from service.grants.shelves import ensure_shelf
from service.jobs.ledger import Work
from service.jobs.queues import Kind
from service.jobs.redacting import next_jobs, redact_payloads
from service.jobs.runner import Run, Wait
from service.learning.weighing import wait_for_merges, weigh_again
from service.memories.abstractions import forget_groups_of
from service.memories.redacting import (
    holding_secrets,
    next_lessons,
    next_memories,
    redact_memories,
    redact_working_memories,
)
from service.memories.scopes import lock_every_scope
from service.promotions.redacting import next_promotions, redact_reasons
from service.rebuilding.remaking import remake_session
from service.sessions.redacting import next_session, redact_session

RECEIPT = (
    *("secrets", "sessions", "events", "working_memories", "archive_objects"),
    *("memories", "abstractions", "run_records", "mirror_files", "promotions", "jobs"),
)
SECONDS_AT_ONCE = 20

# Is given the id where the last step ended. Returns where this one ends, with its counts, or None if nothing is left.
Step = Callable[[Run, Any], tuple[Any, Counter[str]] | None]


def accept_redaction(grant: Grant) -> Work:
    grant.require_projects([EVERY_PROJECT], "token")
    return Work(Kind.REDACT, {}, awaited=False)


def redact_corpus(run: Run) -> Json:
    progress = run.progress or {"stage": 0, "after": None, "receipt": dict.fromkeys(RECEIPT, 0)}
    pause_at = time.monotonic() + SECONDS_AT_ONCE
    while (stage := progress["stage"]) < len(_STAGES):
        if time.monotonic() > pause_at:
            raise Wait("It lets the other jobs of its queue run.", 0)
        after, counts = _STAGES[stage](run, progress["after"]) or (None, Counter())
        receipt = {name: count + counts[name] for name, count in progress["receipt"].items()}
        progress = {"stage": stage + 1 if after is None else stage, "after": after, "receipt": receipt}
        run.checkpoint(progress)
    return dict(progress["receipt"])


def _jobs(run: Run, after: str | None) -> tuple[str, Counter[str]] | None:
    jobs = next_jobs(run.db, run.corpus, after or "")
    return (jobs[-1]["id"], redact_payloads(run.db, jobs)) if jobs else None


def _sessions(run: Run, after: int | None) -> tuple[int, Counter[str]] | None:
    if not (session := next_session(run.db, run.corpus, after or 0)):
        return None
    if counts := redact_session(run.db, session):
        remake_session(run.db, run.corpus, session["id"])
    return session["id"], counts + redact_working_memories(run.db, session["id"], records_changed=bool(counts))


def _lessons(run: Run, after: int | None) -> tuple[int, Counter[str]] | None:
    """A lesson may hold a cut-off piece of a secret, which no rule would know. So it is weighed again, at once."""
    if not (scope := next_lessons(run.db, run.corpus, after or 0)):
        return None
    wait_for_merges(run)
    shelf_id = ensure_shelf(run.db, run.corpus, "sessions", scope["projects"], scope["owner"])
    gone = weigh_again(run.db, run.corpus, shelf_id, scope["matters"], withdrawn=True, may_add=False)
    return scope["id"], Counter(memories=gone["memories"], mirror_files=gone["mirror_files"])


def _memories(run: Run, after: int | None) -> tuple[int, Counter[str]] | None:
    if not (memories := next_memories(run.db, run.corpus, after or 0)):
        return None
    if not (ids := holding_secrets(memories)):
        return memories[-1]["id"], Counter()
    lock_every_scope(run.db, run.corpus)
    forget_groups_of(run.db, ids)
    return memories[-1]["id"], redact_memories(run.db, run.corpus, ids)


def _promotions(run: Run, after: int | None) -> tuple[int, Counter[str]] | None:
    promotions = next_promotions(run.db, run.corpus, after or 0)
    return (promotions[-1]["id"], redact_reasons(run.db, promotions)) if promotions else None


def _archive(run: Run, after: int | None) -> tuple[int, Counter[str]] | None:
    session = next_session(run.db, run.corpus, after or 0)
    return (session["id"], redact_objects(run, session["id"])) if session else None


# Jobs come first, since they would bring text back. The archive comes last, so that a folder that can't be written
# keeps nothing in the catalog.
_STAGES: tuple[Step, ...] = (_jobs, _sessions, _lessons, _memories, _promotions, _archive)
