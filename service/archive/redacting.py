"""The archive's part in redacting again.

An object is rewritten from its own lines, so nothing is lost where the catalog has less than the archive.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from service.archive.contents import lock_archive, object_lines
from service.archive.folder import ArchiveFault, SessionFolder, fault_of, number_of, read_lines
from service.archive.sealing import require_root, unwritable
from service.catalog import Db, Row
from service.foundation.content import Json
from service.jobs.runner import Run
from service.sessions.redacting import redact_event

_LISTED = "SELECT name, header, batches FROM archive_objects WHERE session_id = %(id)s"
_RENAME = "UPDATE archive_objects SET name = %(new)s WHERE session_id = %(id)s AND name = %(old)s"


def redact_objects(run: Run, session_id: int) -> Counter[str]:
    """For a session whose events have been redacted."""
    db = run.db
    session = lock_archive(db, session_id)
    listed = {entry["name"]: entry for entry in db.rows(_LISTED, id=session_id)}
    if session["erased_at"] or (run.runtime.settings.objects is None and not listed):
        return Counter()
    folder, rewritten = SessionFolder.of_session(require_root(run), session), 0
    if folder.tombstone.exists():  # The catalog is older than the archive, where the session is erased.
        return Counter()
    try:
        folder.remove_unfinished()
        for name in sorted(listed.keys() | {path.name for path in folder.objects()}):
            if (new_name := _rewrite(db, folder, folder.path / name, listed.get(name))) != name:
                folder.remove(name)
                db.execute(_RENAME, id=session_id, old=name, new=new_name)
                rewritten += 1
    except (ArchiveFault, OSError) as error:
        raise unwritable(error) from None
    return Counter(archive_objects=rewritten)


def _rewrite(db: Db, folder: SessionFolder, path: Path, entry: Row | None) -> str:
    """Return the name of the object that stands for this one from now on."""
    if not fault_of(path):
        is_clean = all(old == new for old, new in zip(read_lines(path), _redacted_lines(path), strict=True))
        return path.name if is_clean else folder.seal(number_of(path), _redacted_lines(path))
    if entry:  # It is damaged, or an attempt that was killed has removed it.
        return folder.seal(number_of(path), object_lines(db, json.loads(entry["header"]), entry["batches"]))
    return path.name


def _redacted_lines(path: Path) -> Iterator[Json]:
    lines = read_lines(path)
    yield next(lines)
    for batch in lines:
        yield batch | {"events": [redact_event(event)[0] for event in batch["events"]]}
