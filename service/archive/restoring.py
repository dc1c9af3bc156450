"""Rebuilds sessions from their objects, through ingestion itself. What the catalog already has is left as it is."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path

from service.archive.contents import FORMAT, SealedBatch, lock_archive, register_object
from service.archive.findings import Findings, Problem
from service.archive.folder import ArchiveFault, SessionFolder, fault_of, number_of, read_lines, session_folders
from service.catalog import Catalog, Db
from service.erasure.sessions import accept_erasure
from service.foundation.content import Json
from service.foundation.errors import DependencyUnavailable, Refusal
from service.grants import EVERY_PROJECT, Grant
from service.grants.shelves import ensure_shelf
from service.jobs.ledger import enqueue
from service.sessions.access import claim_session, lock_session
from service.sessions.ingestion import ingest

# An event without a timestamp is dated by its batch's arrival.
_BACKDATE = """
UPDATE batches SET received_at = %(received_at)s WHERE corpus = %(corpus)s AND batch_id = %(batch_id)s RETURNING id
"""

_COUNT_REDACTIONS = """
UPDATE sources SET redactions = greatest(redactions, (%(counts)s::json ->> generation)::int8) WHERE session_id = %(id)s
"""


def restore(catalog: Catalog, root: Path) -> Findings:
    findings = Findings(Counter(sessions=0, events=0, already_present=0, erased=0))
    for folder in session_folders(root):
        erased = folder.tombstone.exists()
        try:
            with catalog.writing() as db:
                counts = _keep_erased(db, folder) if erased else _rebuild(db, folder, _whole_objects(folder, findings))
            findings.counts.update(counts)
        except DependencyUnavailable:
            raise
        except (ArchiveFault, Refusal) as obstacle:
            findings.problems.append(Problem(folder.tombstone if erased else folder.path, f"not restored: {obstacle}"))
    return findings


def _keep_erased(db: Db, folder: SessionFolder) -> Counter[str]:
    """Also where the catalog, from an older backup, still has the session."""
    try:
        identity = json.loads(folder.tombstone.read_bytes())
        owner, uid = _owner(folder, identity), identity["session_uid"]
    except (KeyError, TypeError, ValueError):
        raise ArchiveFault("the tombstone is damaged, so a new upload of its session won't be refused") from None
    session = lock_session(db, owner.corpus, uid) or claim_session(db, owner, uid, identity["projects"])
    if not session["erased_at"]:
        enqueue(db, owner.corpus, accept_erasure(db, owner, uid))
    return Counter(erased=1)


def _whole_objects(folder: SessionFolder, findings: Findings) -> list[Path]:
    paths = folder.objects()
    if not paths:
        return []
    faults = {path: fault for path in paths if (fault := fault_of(path))}
    findings.problems += [Problem(path, fault) for path, fault in faults.items()]
    absent = sorted(set(range(1, number_of(paths[-1]))) - set(map(number_of, paths)))
    findings.problems += [Problem(folder.path / f"{number:06}-*", "missing") for number in absent]
    if paths[-1] in faults:
        raise ArchiveFault(
            "its newest object, which says who may see it, is damaged; move that file away to restore the rest"
        )
    return [path for path in paths if path not in faults]


def _rebuild(db: Db, folder: SessionFolder, paths: list[Path]) -> Counter[str]:
    headers = [next(read_lines(path)) for path in paths]
    if not headers:
        return Counter()
    latest = headers[-1]
    owner, uid = _owner(folder, latest), latest["session_uid"]
    projects = {project for header in headers for project in header["projects"]}
    # The archive's lock comes before the session's, as it does in sealing.
    known = db.value(
        "SELECT id FROM sessions WHERE corpus = %(corpus)s AND uid = %(uid)s", corpus=owner.corpus, uid=uid
    )
    if known and lock_archive(db, known)["erased_at"]:
        return Counter(erased=1)
    session_id = claim_session(db, owner, uid, projects, datetime.fromisoformat(latest["started_at"]))["id"]
    events = 0
    for path, header in zip(paths, headers, strict=True):
        batch_ids = []
        lines = read_lines(path)
        next(lines)
        for line in lines:
            answer = ingest(db, owner, SealedBatch.from_line(uid, line))
            if answer["state"] == "committed":
                events += len(line["events"]) - len(answer["duplicates"])
            batch_ids.append(db.value(_BACKDATE, corpus=owner.corpus, **line))
        register_object(db, session_id, path.name, header, batch_ids)
    db.execute(_COUNT_REDACTIONS, id=session_id, counts=json.dumps(latest["redactions"]))
    shelf_id = ensure_shelf(db, owner.corpus, "sessions", projects, owner.principal)
    db.execute(
        "UPDATE sessions SET archived_shelf_id = %(shelf_id)s WHERE id = %(id)s", id=session_id, shelf_id=shelf_id
    )
    return Counter(sessions=1, events=events) if events or not known else Counter(already_present=1)


def _owner(folder: SessionFolder, identity: Json) -> Grant:
    if identity["format"] != FORMAT:
        raise ArchiveFault("it was written by a newer Backstory")
    # Tombstones are found by the folder's name, so objects under any other name could escape theirs.
    if SessionFolder.of(folder.root, identity["corpus"], identity["session_uid"]) != folder:
        raise ArchiveFault("it is not under its session's own name")
    return Grant(identity["owner"], identity["corpus"], (EVERY_PROJECT,))
