"""Rebuilds sessions from their objects, through ingestion itself. What the catalog already has is left as it is."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path

from service.archive.contents import FIRST_FORMAT, FORMAT, SealedBatch, lock_archive, manifest_of, register_object
from service.archive.findings import Findings, Problem
from service.archive.folder import ArchiveFault, SessionFolder, fault_of, number_of, read_lines, session_folders
from service.catalog import Catalog, Db, Row
from service.foundation.content import Json
from service.foundation.errors import DependencyUnavailable, Refusal
from service.grants import EVERY_PROJECT, Grant
from service.grants.end_users import namespace_of
from service.jobs.ledger import enqueue
from service.sessions.access import claim_session
from service.sessions.forgetting import accept_erasure, live_uid
from service.sessions.ingestion import backdate_batch, commit_batch, restore_redaction_counts
from service.sessions.sharing import Visibility
from service.sessions.store import NAMED, lock_session, naming, note_archived, shelve_session

# No shelf has this id, so a session that names it as archived is sealed again, with a header that is up to date.
NO_SHELF = 0

_KNOWN = f"SELECT id FROM sessions WHERE {NAMED}"


def restore(catalog: Catalog, root: Path) -> Findings:
    findings = Findings(Counter(sessions=0, events=0, already_present=0, erased=0))
    for folder in session_folders(root):
        erased = folder.tombstone.exists()
        try:
            with catalog.writing() as db:
                counts = _keep_erased(db, folder) if erased else _restore_session(db, folder, findings)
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
    uid = live_uid(db, owner, uid)
    session = lock_session(db, owner, uid) or claim_session(db, owner, uid, identity["projects"])
    if not session["erased_at"]:
        enqueue(db, owner.corpus, accept_erasure(db, owner, uid))
    return Counter(erased=1)


def _whole_objects(folder: SessionFolder, findings: Findings) -> list[Path]:
    paths, manifest = folder.objects(), folder.read_manifest()
    faults = {path: fault for path in paths if (fault := fault_of(path))}
    findings.problems += [Problem(path, fault) for path, fault in faults.items()]
    expected = max(0, manifest["objects"] if manifest else 0, *map(number_of, paths))
    absent = sorted(set(range(1, expected + 1)) - set(map(number_of, paths)))
    findings.problems += [
        Problem(folder.path / f"{number:06}-*", "missing, so the session is incomplete") for number in absent
    ]
    if paths and paths[-1] in faults and not manifest:
        raise ArchiveFault(
            "its newest object, which says who may see it, is damaged; move that file away to restore the rest"
        )
    return [path for path in paths if path not in faults]


def _latest_header(folder: SessionFolder, newest: Path, header: Json, findings: Findings) -> Json:
    """Who may see the session. Where that can't be known, it is its owner alone."""
    if manifest := folder.read_manifest():
        return manifest if manifest["objects"] >= number_of(newest) else header
    if header["format"] == FIRST_FORMAT:
        return header | {"visibility": Visibility.PROJECT}
    fault = "missing or damaged, so the session may be incomplete, and is restored as private"
    findings.problems.append(Problem(folder.manifest, fault))
    return header | {"visibility": Visibility.PRIVATE}


def _restore_session(db: Db, folder: SessionFolder, findings: Findings) -> Counter[str]:
    if not (paths := _whole_objects(folder, findings)):
        return Counter()
    headers = [next(read_lines(path)) for path in paths]
    latest = _latest_header(folder, paths[-1], headers[-1], findings)
    owner, uid = _owner(folder, latest), latest["session_uid"]
    projects = set(latest["projects"])
    # The archive's lock comes before the session's, as it does in sealing.
    known = db.value(_KNOWN, **naming(owner, uid))
    if known and lock_archive(db, known)["erased_at"]:
        return Counter(erased=1)
    private = latest["visibility"] == Visibility.PRIVATE
    session = claim_session(
        db, owner, uid, projects, datetime.fromisoformat(latest["started_at"]), private_if_new=private
    )
    shelve_session(db, session, session["projects"], private=private or session["private"])
    events = sum(_restore_object(db, session, path) for path in paths)
    restore_redaction_counts(db, session["id"], latest["redactions"])
    is_as_sealed = folder.read_manifest() == manifest_of(headers[-1], number_of(paths[-1])) and (
        (projects, private) == (set(session["projects"]), session["private"])
    )
    note_archived(db, session["id"], session["shelf_id"] if is_as_sealed else NO_SHELF)
    return Counter(sessions=1, events=events) if events or not known else Counter(already_present=1)


def _restore_object(db: Db, session: Row, path: Path) -> int:
    """Return how many events the catalog lacked."""
    lines = read_lines(path)
    header, batch_ids, events = next(lines), [], 0
    for line in lines:
        answer = commit_batch(db, session, SealedBatch.from_line(session["uid"], line))
        if answer["state"] == "committed":
            events += len(line["events"]) - len(answer["duplicates"])
        batch_ids.append(backdate_batch(db, session, line["batch_id"], line["received_at"]))
    register_object(db, session["id"], path.name, header, batch_ids)
    return events


def _owner(folder: SessionFolder, identity: Json) -> Grant:
    if identity["format"] not in (FIRST_FORMAT, FORMAT):
        raise ArchiveFault("it was written by a newer Backstory")
    # Tombstones are found by the folder's name, so objects under any other name could escape theirs.
    namespace = namespace_of(identity["owner"])
    if SessionFolder.of(folder.root, identity["corpus"], identity["session_uid"], namespace) != folder:
        raise ArchiveFault("it is not under its session's own name")
    return Grant(identity["owner"], identity["corpus"], (EVERY_PROJECT,))
