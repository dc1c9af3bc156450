"""Keeps a folder of Markdown files in step with a scope's live memories."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from backstory.common import mirror as files
from service.catalog import Db, Row
from service.foundation.content import Json
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run, Wait
from service.memories.scopes import ORG, USER, find_scope, lock_scope, scope_sql
from service.memories.store import LIVE
from service.runtime import Runtime

log = logging.getLogger(__name__)

# Flushes of every corpus share one queue, and wait for a scope's lock. So a flush writes no more files than this,
# and a larger export holds the lock for only this many at a time.
FILES_PER_STEP = 200
# In a larger scope, even finding what has changed is left to a job of its own.
LARGEST_SCOPE_IN_FLUSH = 5000

_THIS = "shelf_id = %(shelf_id)s AND export_dir = %(export_dir)s"

_SHELF = f"SELECT {scope_sql()} AS scope, owner, live_memories FROM shelves shelf WHERE id = %(shelf_id)s"

_ENSURE = "INSERT INTO mirrors (shelf_id, export_dir) VALUES (%(shelf_id)s, %(export_dir)s) ON CONFLICT DO NOTHING"

_RECORD_FOLDER = (
    f"UPDATE mirrors SET folders = folders || %(folder)s::text WHERE {_THIS} AND %(folder)s <> ALL(folders)"
)

_LAST_WRITE = f"""
SELECT written_at, date_part('epoch', clock_timestamp() - written_at) AS seconds_ago, clock_timestamp() AS now
FROM mirrors WHERE {_THIS}
"""

_LIVE = f"""
SELECT uid, coalesce(changed_at > %(since)s, true) AS changed FROM memories WHERE shelf_id = %(shelf_id)s AND {LIVE}
"""

_STILL_LIVE = f"SELECT * FROM memories WHERE uid = ANY(%(uids)s::text[]) AND {LIVE}"

_WRITTEN = f"UPDATE mirrors SET written_at = greatest(written_at, %(as_of)s) WHERE {_THIS}"
_RECOVERED = "UPDATE mirrors SET error = NULL, failed_at = NULL WHERE shelf_id = %(shelf_id)s AND error IS NOT NULL"
_FAILED = f"UPDATE mirrors SET error = %(error)s, failed_at = now() WHERE {_THIS}"

_FAILED_IN_SCOPES = "UPDATE mirrors SET error = %(error)s, failed_at = now() WHERE shelf_id = ANY(%(ids)s::int[])"

_NO_LONGER_LIVE = f"""
SELECT uid, shelf_id FROM memories
WHERE id = ANY(%(ids)b::int8[]) AND NOT {LIVE} AND EXISTS (SELECT FROM mirrors WHERE shelf_id = memories.shelf_id)
"""

_BEHIND = """
SELECT shelf.id, shelf.corpus FROM shelves shelf
LEFT JOIN mirrors mirror ON mirror.shelf_id = shelf.id AND mirror.export_dir = %(export_dir)s
-- A project's folder is for all its members, so their private memories stay out of it.
WHERE shelf.holds = 'memories' AND (shelf.owner = '' OR shelf.projects = '{}')
    AND coalesce(shelf.changed_at > mirror.written_at, shelf.live_memories > 0)
    AND coalesce(mirror.failed_at < now() - interval '1 minute', true)
    AND coalesce(mirror.written_at <= now() - %(throttle)s::float8 * interval '1 second', true)
ORDER BY shelf.id
"""


class ExportRefused(Exception):
    pass


def export_after_flush(run: Run, shelf_id: int, config: Json | None) -> str:
    """Mirror the project's scope and return the outcome. The user's and the organisation's follow in their own jobs."""
    settings = run.runtime.settings
    defaults = {name: getattr(settings, name) for name in ("export_enabled", "export_dir", "export_throttle_secs")}
    config = defaults | (config or {})
    if not config["export_enabled"]:
        return "disabled"
    export_dir, throttle = config["export_dir"] or "", config["export_throttle_secs"]
    if (outcome := _export(run, shelf_id, export_dir, throttle, in_flush=True)) != "failed":
        for wider in filter(None, (find_scope(run.db, run.grant, scope) for scope in (USER, ORG))):
            _request(run.db, run.corpus, wider, export_dir, throttle)
    return outcome


def write_mirror(run: Run) -> Json:
    with run.runtime.catalog.exclusive(f"mirror of {run.payload['shelf_id']}") as held:
        if held is None:
            raise Wait("Another export has the scope.")
        return {"export": _export(run, **run.payload)}


def schedule_mirrors(runtime: Runtime) -> None:
    """With the mirror on in the settings, it also follows changes that no flush made."""
    settings = runtime.settings
    if settings.export_enabled and settings.export_dir:
        with runtime.catalog.writing() as db:
            for shelf in db.rows(_BEHIND, export_dir=settings.export_dir, throttle=settings.export_throttle_secs):
                _request(db, shelf["corpus"], shelf["id"], settings.export_dir, settings.export_throttle_secs)


def remove_files(db: Db, memories: Sequence[Row]) -> int:
    """Remove deleted memories' files from every folder that their scopes were ever written to."""
    shelf_ids = list({memory["shelf_id"] for memory in memories})
    folders = db.rows(
        "SELECT shelf_id, unnest(folders) AS path FROM mirrors WHERE shelf_id = ANY(%(ids)s)", ids=shelf_ids
    )
    return sum(
        files.remove_memories(Path(folder["path"]), (m["uid"] for m in memories if m["shelf_id"] == folder["shelf_id"]))
        for folder in folders
    )


def withdraw_files(db: Db, ids: Collection[int]) -> None:
    """Remove at once the files of those that are not live. A failure shows in status, and undoes nothing."""
    if memories := db.rows(_NO_LONGER_LIVE, ids=list(ids)):
        try:
            remove_files(db, memories)
        except OSError as error:
            log.warning("A retired memory's file was not removed from the mirror: %s", error.strerror)
            db.execute(_FAILED_IN_SCOPES, error=error.strerror, ids=[memory["shelf_id"] for memory in memories])


def rewrite_files(db: Db, memory: Row) -> int:
    """Bring a memory's files up to date at once, wherever it has any. Return how many it has."""
    written_to = db.column("SELECT unnest(folders) FROM mirrors WHERE shelf_id = %(id)s", id=memory["shelf_id"])
    folders = [folder for folder in map(Path, written_to) if files.file_of(folder, memory["uid"]).exists()]
    for folder in folders:
        files.write_memory(folder, memory)
    return len(folders)


def _request(db: Db, corpus: str, shelf_id: int, export_dir: str, throttle: float, delay: float = 0) -> None:
    payload = {"shelf_id": shelf_id, "export_dir": export_dir, "throttle": throttle}
    enqueue(
        db,
        corpus,
        Work(Kind.WRITE_MIRROR, payload, awaited=False, coalescing_key=f"{shelf_id} {export_dir}", delay=delay),
    )


def _export(run: Run, shelf_id: int, export_dir: str, throttle: float, *, in_flush: bool = False) -> str:
    db, this = run.db, {"shelf_id": shelf_id, "export_dir": export_dir}
    db.execute(_ENSURE, **this)
    shelf = db.one(_SHELF, **this)
    try:
        folder = _folder(run.runtime.settings.export_root, run.corpus, export_dir, shelf)
        folder.mkdir(parents=True, exist_ok=True)
        # Committed before any file is written, so that erasure knows of the folder whatever happens next.
        db.execute(_RECORD_FOLDER, folder=str(folder), **this)
        run.checkpoint(run.progress or {})
        lock_scope(db, run.corpus, shelf_id)
        last = db.one(_LAST_WRITE, **this)
        if last["written_at"] and last["seconds_ago"] < throttle:
            _request(db, run.corpus, shelf_id, export_dir, throttle, delay=throttle - last["seconds_ago"])
            return "throttled"
        run.checkpoint(run.progress or {})  # lets go of the lock; what changes from here on is the next export's
        too_large = in_flush and shelf["live_memories"] > LARGEST_SCOPE_IN_FLUSH
        outdated = [] if too_large else _outdated(folder, db.rows(_LIVE, shelf_id=shelf_id, since=last["written_at"]))
        if too_large or (in_flush and len(outdated) > FILES_PER_STEP):
            _request(db, run.corpus, shelf_id, export_dir, throttle)
            return "queued"
        for start in range(0, len(outdated), FILES_PER_STEP):
            lock_scope(db, run.corpus, shelf_id)
            _synchronise(db, folder, shelf["scope"], outdated[start : start + FILES_PER_STEP])
            run.checkpoint(run.progress or {})
    except (ExportRefused, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else str(error)
        log.warning("The mirror was not written: %s", reason)
        db.execute(_FAILED, error=reason, **this)
        return "failed"
    db.execute(_WRITTEN, as_of=last["now"], **this)
    db.execute(_RECOVERED, **this)
    return "written"


def _folder(root: Path | None, corpus: str, export_dir: str, shelf: Row) -> Path:
    if root is None:
        raise ExportRefused("BACKSTORY_EXPORT_ROOT is not set.")
    if not export_dir:
        raise ExportRefused("export_dir is not set.")
    of_corpus = root.resolve() / files.folder_name(corpus)
    relative = export_dir.lstrip("/")
    folder = (of_corpus / relative / files.scope_folder(shelf["scope"], shelf["owner"])).resolve()
    if not folder.is_relative_to(of_corpus):
        raise ExportRefused("export_dir leads outside the corpus's folder under BACKSTORY_EXPORT_ROOT.")
    return folder


def _outdated(folder: Path, live: Sequence[Row]) -> list[str]:
    """The memories whose files are to be removed, and then those whose files are missing or old."""
    present = files.mirrored_uids(folder)
    gone = present - {memory["uid"] for memory in live}
    return [*gone, *(memory["uid"] for memory in live if memory["changed"] or memory["uid"] not in present)]


def _synchronise(db: Db, folder: Path, scope: str, uids: Sequence[str]) -> None:
    """Reads them afresh under the scope's lock, so that no file is written for a memory that was just deleted."""
    live = db.rows(_STILL_LIVE, uids=uids)
    for memory in live:
        files.write_memory(folder, {**memory, "scope": scope})
    if gone := set(uids) - {memory["uid"] for memory in live}:
        files.remove_memories(folder, gone)
