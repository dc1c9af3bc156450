"""Brings a session's digest up to date, reading only the records that it has yet to follow."""

import json
from collections.abc import Collection
from datetime import datetime

from service.catalog import Db, Row
from service.digests import store
from service.digests.follower import Findings, Follower
from service.digests.store import Bookmark
from service.foundation.content import Json
from service.foundation.rules import RULES_VERSION
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.noticing.sightings import Seen
from service.sessions.records import SOURCE_ORDER
from service.sessions.store import retitle_session

# A rewritten transcript is a new edition, so the latest one is the session as it stands.
_SESSION = f"""
SELECT session.*, shelf.projects, source.id AS source_id, source.stored, now() AS now
FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id, LATERAL (
    SELECT id, events + quarantined AS stored FROM sources WHERE session_id = session.id
    ORDER BY {SOURCE_ORDER} DESC LIMIT 1
) source
WHERE session.id = %(id)s AND erased_at IS NULL
"""
_DIGEST = (
    "SELECT session_id, source_id, shelf_id, through, events, state, active_at FROM digests WHERE session_id = %(id)s"
)
_EVENTS = """
SELECT sequence, kind, said_at, record FROM events WHERE source_id = %(source_id)s AND sequence > %(through)s
ORDER BY sequence
"""
_LAST_ARRIVAL = "SELECT max(received_at) FROM batches WHERE source_id = %(source_id)s"


def digest_session(run: Run) -> Json:
    catch_up(run.db, run.payload["session_id"])
    return {}


def catch_up(db: Db, session_id: int, *, afresh: bool = False) -> Follower | None:
    """Return where the session stands, or None if it is erased or has no records."""
    store.lock_digest(db, session_id)
    if (session := db.row(_SESSION, id=session_id)) is None:
        return None
    start = Bookmark(session_id, session["source_id"], session["shelf_id"])
    saved = None if afresh or session["rules_version"] < RULES_VERSION else db.row(_DIGEST, id=session_id)
    if saved and (saved["source_id"], saved["shelf_id"]) == (start.source_id, start.shelf_id):
        follower, place = Follower.load(saved["state"]), Bookmark(*(saved[name] for name in Bookmark._fields))
        # Too few are left to follow if a record has since filled a gap among those that were followed.
        if place.events >= session["stored"] or _follow(db, session, follower, place, saved["active_at"]):
            return follower
    if withdrawn := store.delete_digest(db, session_id)[1]:
        _request_learning(db, session["corpus"], *withdrawn, withdrawn=True)
    _follow(db, session, follower := Follower(), start, None)
    return follower


def _follow(db: Db, session: Row, follower: Follower, place: Bookmark, active_at: datetime | None) -> bool:
    """Store what the records after `place` add. Return False, having stored nothing, if some are unaccounted for."""
    found, through, events, latest = Findings(), place.through, place.events, None
    for event in db.stream(_EVENTS, source_id=place.source_id, through=place.through):
        through, events = event["sequence"], events + 1
        if event["kind"]:
            follower.follow(through, event["said_at"], json.loads(event["record"]), session["projects"], found)
            # A record that is dated in the future must not keep its session the latest for good.
            latest = event["said_at"] if event["said_at"] and event["said_at"] <= session["now"] else latest
    if events < session["stored"]:
        return False
    if not latest and not (active_at and session["last_timestamp"]):
        latest = db.value(_LAST_ARRIVAL, source_id=place.source_id)
    active_at = latest or active_at or session["now"]
    if follower.digest.automated or session["parent_uid"]:  # no person typed what stands in the user's role
        found.sightings = {key: each for key, each in found.sightings.items() if each.kind is not Seen.RULE}
    place = place._replace(through=through, events=events)
    store.save_digest(db, place, follower, follower.files_changed(session["projects"]), active_at)
    store.add_findings(db, place, found, active_at)
    if matters := {matter for _, matter in found.sightings}:
        _request_learning(db, session["corpus"], place.shelf_id, matters, withdrawn=False)
    if follower.digest.title not in ("", session["title"]):
        retitle_session(db, session["id"], follower.digest.title)
    return True


def _request_learning(db: Db, corpus: str, shelf_id: int, matters: Collection[int], *, withdrawn: bool) -> None:
    payload = {"shelf_id": shelf_id, "matters": sorted(matters), "withdrawn": withdrawn}
    enqueue(db, corpus, Work(Kind.LEARN, payload, bulk=not withdrawn))
