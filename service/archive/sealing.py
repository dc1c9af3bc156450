"""Seals the sessions that have gone quiet, and removes the objects of those that are erased."""

import random
from pathlib import Path

from service.archive.contents import header_of, identity_of, lock_archive, manifest_of, object_lines, register_object
from service.archive.folder import ArchiveFault, SessionFolder
from service.catalog import Db
from service.foundation.content import Json
from service.foundation.settings import PREFIX
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run, Wait
from service.runtime import Runtime
from service.sessions.store import note_archived

QUIET_SECONDS = 40
LONGEST_UNSEALED_SECONDS = 600
BATCHES_PER_OBJECT = 250
SESSIONS_PER_JOB = 2000
FAILURES_PER_ATTEMPT = 10
RETRY_SECONDS = 5
# Status looks for jobs whose error starts with this.
UNWRITABLE = "The archive can't be written"

# Unsharing, or a flush that adds a project, changes who may see a session and adds no record. That is sealed at once.
_DUE = f"""
SELECT id, corpus FROM sessions WHERE erased_at IS NULL AND id = ANY(ARRAY(
    SELECT (SELECT session_id FROM sources WHERE id = source_id) FROM batches WHERE NOT archived GROUP BY source_id
    HAVING max(received_at) < now() - interval '{QUIET_SECONDS} seconds'
        OR min(received_at) < now() - interval '{LONGEST_UNSEALED_SECONDS} seconds'
    UNION
    SELECT id FROM sessions WHERE erased_at IS NULL AND archived_shelf_id IS DISTINCT FROM shelf_id
        AND (archived_shelf_id IS NOT NULL OR (SELECT 1 FROM sources WHERE session_id = sessions.id LIMIT 1) IS NULL)
))
"""

# One job at a time serves a corpus, so a folder that stays unwritable piles nothing up.
_CORPORA_DUE = f"""
SELECT corpus FROM ({_DUE}) due
EXCEPT SELECT corpus FROM jobs
    WHERE queue = 'maintenance' AND state IN ('queued', 'running') AND kind = '{Kind.SEAL_SESSIONS.value}'
EXCEPT SELECT corpus FROM jobs WHERE parked AND kind = '{Kind.SEAL_SESSIONS.value}'
"""

_UNSEALED = """
SELECT id FROM batches WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s)) AND NOT archived
ORDER BY id
"""

_LAST_NUMBER = "SELECT coalesce(max(split_part(name, '-', 1)::int), 0) FROM archive_objects WHERE session_id = %(id)s"


def schedule_sealing(runtime: Runtime) -> None:
    with runtime.catalog.writing() as db:
        for corpus in db.column(_CORPORA_DUE):
            enqueue(db, corpus, Work(Kind.SEAL_SESSIONS, {}, awaited=False, coalescing_key=corpus))


def seal_sessions(run: Run) -> Json:
    root = require_root(run)
    due = run.db.column(f"SELECT id FROM ({_DUE}) due WHERE corpus = %(corpus)s", corpus=run.corpus)
    random.shuffle(due)  # so that a few sessions that can't be sealed don't always stand in front of the rest
    objects, failures = 0, []
    for session_id in due[:SESSIONS_PER_JOB]:
        try:
            objects += _seal(run.db, root, session_id)
        except (ArchiveFault, OSError) as error:
            failures.append(error)
        run.checkpoint({})
        if len(failures) == FAILURES_PER_ATTEMPT:
            break
    if failures:
        raise unwritable(failures[-1])
    return {"objects": objects}


def erase_objects(run: Run, session_id: int) -> int:
    """For a session that is already marked as erased. Return how many objects went."""
    session = lock_archive(run.db, session_id)
    listed = run.db.execute("DELETE FROM archive_objects WHERE session_id = %(id)s", id=session_id)
    if run.runtime.settings.objects is None and not listed:
        return 0
    try:
        removed = SessionFolder.of_session(require_root(run), session).erase(identity_of(session))
    except OSError as error:
        raise unwritable(error) from None
    return max(listed, removed)  # an attempt that was killed may have removed them already


def _seal(db: Db, root: Path, session_id: int) -> int:
    session = lock_archive(db, session_id)
    unsealed = db.column(_UNSEALED, id=session_id)
    if session["erased_at"] or (not unsealed and session["archived_shelf_id"] == session["shelf_id"]):
        return 0
    folder, header = SessionFolder.of_session(root, session), header_of(session)
    starts = range(0, max(len(unsealed), 1), BATCHES_PER_OBJECT)
    for number, start in enumerate(starts, db.value(_LAST_NUMBER, id=session_id) + 1):
        batch_ids = unsealed[start : start + BATCHES_PER_OBJECT]
        register_object(db, session_id, folder.seal(number, object_lines(db, header, batch_ids)), header, batch_ids)
    folder.write_manifest(manifest_of(header, number))
    note_archived(db, session_id, session["shelf_id"])
    return len(starts)


def require_root(run: Run) -> Path:
    if (root := run.runtime.settings.objects) is None:
        raise unwritable(ArchiveFault(f"{PREFIX}OBJECTS is not set for the maintenance workers"))
    return root


def unwritable(error: Exception) -> Wait:
    return Wait(f"{UNWRITABLE}: {getattr(error, 'strerror', None) or error}.", RETRY_SECONDS)
