"""Writes all that a caller can see into one file, which `restoring` reads back. docs/export.md has the format."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backstory.client import Client
from backstory.client.answers import Citation, Grant, Json
from backstory.common.limits import MAX_SEQUENCE
from backstory.errors import Refused
from backstory.importing.outgoing import encode
from backstory.importing.sharing import present_id

FILE_NAME = "backstory.jsonl"
FORMAT, VERSION = "backstory_export", 2
# These would be too late once the sessions are in, and the others need the sessions or the memories to be there.
FIRST_DECISIONS = ("merged_projects", "erased_sessions", "unlearned")
UNFINISHED = ".backstory-unfinished-export-"


def write_export(client: Client, folder: Path) -> Counter[str]:
    """Return how many lines of each kind it has. An earlier export stays until this one is whole."""
    counts: Counter[str] = Counter()
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(f"{UNFINISHED}*"):
        leftover.unlink()
    # A temporary file can be read by its owner alone, which suits private sessions.
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=UNFINISHED)
    try:
        with os.fdopen(descriptor, "wb") as file:
            for kind, content in _lines(client):
                file.write(encode({kind: content}) + b"\n")
                counts[kind] += 1
            file.write(encode({"end": {}}) + b"\n")
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(folder / FILE_NAME)
    finally:
        Path(name).unlink(missing_ok=True)
    return counts


def may_export_users(grant: Grant) -> bool:
    return {"admin", "delegate"} <= {*grant["roles"]}


def _lines(client: Client) -> Iterator[tuple[str, Json]]:
    grant = client.whoami()
    yield FORMAT, {"version": VERSION, "principal": grant["principal"]}
    yield from _things(client, grant)
    for user_hash in client.exported_users() if may_export_users(grant) else ():
        yield "end_user", {"end_user": user_hash}
        # Every line says whose it is, so that no lost line can give one user's things to another.
        theirs = _things(client.for_exported_user(user_hash), grant)
        yield from ((kind, {**content, "end_user": user_hash}) for kind, content in theirs)


def _things(client: Client, grant: Grant) -> Iterator[tuple[str, Json]]:
    decisions = client.exported_decisions()
    yield from ((kind, each) for kind in FIRST_DECISIONS for each in decisions.pop(kind, ()))
    for session in client.exported_sessions():
        editions = session.pop("editions")
        yield "session", session
        for edition in editions:
            yield "edition", {"session_uid": session["session_uid"], **edition}
            yield from (("event", event) for event in _events(client, grant, session, edition["source_generation"]))
    yield from (("memory", memory) for memory in client.exported_memories())
    yield from ((kind, each) for kind, of_kind in decisions.items() for each in of_kind)


def _events(client: Client, grant: Grant, session: Json, edition: str) -> Iterator[Json]:
    uid, projects = session["session_uid"], session["project_ids"]
    whole = Citation(session_uid=uid, source_generation=edition, first_sequence=1, last_sequence=MAX_SEQUENCE)
    try:
        for event in client.records(whole):
            # An event names the project in which it was sent, which may have been merged into another since.
            project = event["project_id"] and present_id(event["project_id"], grant)
            yield {
                "sequence": event["sequence"],
                "byte_start": event["byte_start"],
                "byte_end": event["byte_end"],
                "project_id": project and (project if project in projects else next(iter(projects), None)),
                "record": event["record"],
            }
    except Refused as refusal:
        if refusal.error_class != "evidence_unavailable":
            raise
        raise Refused(
            refusal.error_class, f"The session {uid} was erased or unshared during the export. Export again."
        ) from None
