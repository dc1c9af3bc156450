"""Compares the files under OBJECTS with the catalog, and can write them again from it."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from service.archive.contents import FIRST_FORMAT, identity_of, lock_archive, manifest_of, object_lines
from service.archive.findings import Findings, Problem
from service.archive.folder import ArchiveFault, SessionFolder, fault_of, number_of, session_folders
from service.catalog import Catalog, Db, Row

_OBJECTS = "SELECT name, header, batches FROM archive_objects WHERE session_id = %(id)s ORDER BY name"


def verify(catalog: Catalog, root: Path, *, repair: bool) -> Findings:
    findings = Findings(Counter(objects=0, tombstones=0))
    # Listed before the sessions are, so that one that is sealed meanwhile is not taken for a stranger.
    strangers = set(session_folders(root))
    with catalog.reading() as db:
        session_ids = db.column("SELECT id FROM sessions ORDER BY id")
        findings.counts["unsealed_batches"] = db.value("SELECT count(*) FROM batches WHERE NOT archived")
    for session_id in session_ids:
        with catalog.writing() as db:
            session = lock_archive(db, session_id)
            folder = SessionFolder.of_session(root, session)
            strangers.discard(folder)
            if session["erased_at"]:
                findings.counts["tombstones"] += 1
                findings.problems += _check_erased(folder, session, repair)
            else:
                listed = db.rows(_OBJECTS, id=session_id)
                findings.counts["objects"] += len(listed)
                findings.problems += _check_objects(db, folder, listed, repair)
    for folder in sorted(strangers, key=lambda folder: folder.key):
        if folder.tombstone.exists() or folder.objects():
            path = folder.tombstone if folder.tombstone.exists() else folder.path
            findings.problems.append(Problem(path, "not in the catalog; `backstory archive restore` adds it"))
    return findings


def _check_erased(folder: SessionFolder, session: Row, repair: bool) -> Iterator[Problem]:
    try:
        whole = json.loads(folder.tombstone.read_bytes()) == identity_of(session)
        problems = [] if whole else [Problem(folder.tombstone, "damaged", repair)]
    except FileNotFoundError:
        problems = [Problem(folder.tombstone, "missing", repair)]
    except ValueError:
        problems = [Problem(folder.tombstone, "damaged", repair)]
    problems += [Problem(path, "belongs to an erased session", repair) for path in folder.objects()]
    if problems and repair:
        folder.erase(identity_of(session))
    yield from problems


def _check_objects(db: Db, folder: SessionFolder, listed: list[Row], repair: bool) -> Iterator[Problem]:
    if folder.tombstone.exists():
        yield Problem(folder.tombstone, "its session is live in the catalog; `backstory archive restore` erases it")
        return
    for entry in listed:
        path = folder.path / entry["name"]
        if not (fault := fault_of(path)):
            continue
        try:
            if repair:
                lines = object_lines(db, json.loads(entry["header"]), entry["batches"])
                folder.seal(number_of(path), lines, expected_name=path.name)
            yield Problem(path, fault, repair)
        except ArchiveFault as obstacle:
            yield Problem(path, f"{fault}, and {obstacle}")
    if listed and (newest := json.loads(listed[-1]["header"]))["format"] != FIRST_FORMAT:
        expected = manifest_of(newest, number_of(Path(listed[-1]["name"])))
        if folder.read_manifest() != expected:
            yield Problem(folder.manifest, "damaged" if folder.manifest.exists() else "missing", repair)
            if repair:
                folder.write_manifest(expected)
