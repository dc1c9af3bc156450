"""Decides how a session goes on when its file disagrees with the notes about it, or with the server."""

from datetime import datetime
from pathlib import Path

from backstory.client.answers import Session
from backstory.common.editions import OLDER_COPY
from backstory.importing.destination import Destination
from backstory.importing.ledger import Checkpoint, Position
from backstory.importing.outlines import Outline, overlap
from backstory.importing.sharing import present_id
from backstory.importing.upload import State, Upload


def realign(
    upload: Upload, outline: Outline, path: Path, destination: Destination, *, project_is_chosen: bool, reread: bool
) -> Checkpoint | None:
    """Return where to go on from, or None if the server has all that the file holds."""
    uid, noted = upload.report.session_uid, upload.checkpoint
    stored = destination.session(uid)
    if not stored and upload.state is State.ASTRAY:  # The server lacks it, or will report a conflict.
        return Checkpoint(noted.project, noted.edition)
    editions = [source["source_generation"] for source in stored["sources"]] if stored else [noted.edition]
    is_older = _is_older(noted, outline, path, stored)
    if stored and present_id(noted.project or "", destination.grant) not in stored["project_ids"]:
        if project_is_chosen:  # A session joins a project through its events, so these are sent again.
            return _further_edition(noted, editions, outline, is_older=is_older)
        noted = noted._replace(project=next(iter(stored["project_ids"]), None))
    if reread or not stored:
        return _further_edition(noted, editions, outline, is_older=is_older)
    # The comparison is lenient about secrets and titles, so it doesn't overrule a digest that has told them apart.
    has_changed = noted.position.digest and noted.position.digest not in outline.digests
    is_rewritten = has_changed and sum(len(gists) or 1 for gists in outline.gists) >= noted.position.events
    for edition in reversed(editions):
        if is_rewritten and edition == noted.edition:
            continue
        shared = overlap(outline, destination.records(uid, edition))
        if shared.is_whole_edition and shared.records and edition == editions[-1]:
            return Checkpoint(noted.project, edition, Position(shared.events, outline.digests[shared.records - 1]))
        if shared.is_whole_file:
            return None
    return _further_edition(noted, editions, outline, is_older=is_older)


def _further_edition(noted: Checkpoint, editions: list[str], outline: Outline, *, is_older: bool) -> Checkpoint:
    if is_older:
        return Checkpoint(noted.project, OLDER_COPY + outline.digests[-1].hex()[:8])
    return Checkpoint(noted.project, str(max((int(each) for each in editions if each.isdecimal()), default=0) + 1))


def _is_older(noted: Checkpoint, outline: Outline, path: Path, stored: Session | None) -> bool:
    """A copy's own time may be that of the copying, so what it says counts first. A file may be rewound in place."""
    if path != noted.path and outline.last_time and stored and stored["last_timestamp"]:
        stored_time = datetime.fromisoformat(stored["last_timestamp"])
        if outline.last_time != stored_time:
            return outline.last_time < stored_time
    return path.stat().st_mtime_ns < noted.modified
