"""Finds what older rules made, and feeds it to the workers a little at a time, newest first.

The version on each session and scope is all the state there is, so a rebuild goes on after any interruption.
"""

from service.catalog import Db
from service.foundation.content import Json
from service.foundation.rules import RULES_VERSION
from service.grants import Grant, shelves
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.memories.scopes import lock_every_scope
from service.runtime import Runtime
from service.sessions import store

JOBS_AT_ONCE = 200

_OUTDATED_SESSIONS = f"FROM sessions WHERE rules_version < {RULES_VERSION} AND erased_at IS NULL"
_OUTDATED_SCOPES = f"FROM shelves WHERE rules_version < {RULES_VERSION} AND holds = 'memories'"
_REBUILDS = f"kind IN ('{Kind.REBUILD_SESSION.value}', '{Kind.REBUILD_MEMORIES.value}')"
# A parked job stands for its session too, so one that can't be rebuilt shows in status and holds up no other.
_TAKEN = f"""
SELECT payload, parked FROM jobs WHERE queue = 'maintenance' AND state IN ('queued', 'running') AND {_REBUILDS}
UNION ALL SELECT payload, parked FROM jobs WHERE parked AND {_REBUILDS}
"""
_NEXT_SESSIONS = f"""
SELECT id, corpus {_OUTDATED_SESSIONS} AND id <> ALL(%(taken)b::int8[]) ORDER BY started_at DESC LIMIT %(limit)s
"""
_NEXT_SCOPES = f"SELECT id, corpus {_OUTDATED_SCOPES} AND id <> ALL(%(taken)b::int8[]) LIMIT %(limit)s"
_REMAINING = f"""
SELECT (SELECT count(*) {_OUTDATED_SESSIONS} AND corpus = %(corpus)s)
     + (SELECT count(*) {_OUTDATED_SCOPES} AND corpus = %(corpus)s)
"""
_SESSIONS = "SELECT id FROM sessions WHERE corpus = %(corpus)s AND erased_at IS NULL"
_SCOPES = "SELECT id FROM shelves WHERE corpus = %(corpus)s AND holds = 'memories'"


def schedule_rebuilds(runtime: Runtime) -> None:
    with runtime.catalog.writing() as db:
        _queue_next(db)


def left_to_rebuild(db: Db, corpus: str) -> int:
    """How many sessions and scopes."""
    return int(db.value(_REMAINING, corpus=corpus))


def accept_rebuild(grant: Grant) -> Work:
    grant.require_projects(["*"], "token")
    return Work(Kind.REQUEST_REBUILD, {})


def request_rebuild(run: Run) -> Json:
    """Mark all of the corpus as made by no known rules."""
    store.note_rules_version(run.db, run.db.column(_SESSIONS, corpus=run.corpus), 0)
    lock_every_scope(run.db, run.corpus)  # learning changes several scopes at once too, in an order of its own
    shelves.note_rules_version(run.db, run.db.column(_SCOPES, corpus=run.corpus), 0)
    _queue_next(run.db)
    return {}


def _queue_next(db: Db) -> None:
    db.lock("scheduling rebuilds")
    jobs = db.rows(_TAKEN)
    room = max(JOBS_AT_ONCE - sum(not job["parked"] for job in jobs), 0)
    for kind, name, next_ones in (
        (Kind.REBUILD_SESSION, "session_id", _NEXT_SESSIONS),
        (Kind.REBUILD_MEMORIES, "shelf_id", _NEXT_SCOPES),
    ):
        taken = [job["payload"][name] for job in jobs if name in job["payload"]]
        for row in db.rows(next_ones, taken=taken, limit=room):
            enqueue(db, row["corpus"], Work(kind, {name: row["id"]}, awaited=False, bulk=True))
