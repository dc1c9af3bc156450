"""Where a session stood. For each project that it was flushed to, one entry is current and the others are history."""

import json
from collections.abc import Collection
from datetime import UTC, datetime

from service.catalog import Db, Row
from service.foundation.content import canonical_json
from service.sessions.records import SOURCE_ORDER

_ENTRIES = """
SELECT id, state, derived, as_of, accepted_at, invalidated_at IS NULL AS current FROM working_memories
WHERE session_id = %(session_id)s AND scope_id = %(scope_id)s
    AND (invalidated_at IS NULL OR (as_of = %(as_of)s AND NOT derived))
"""

_ADD = """
INSERT INTO working_memories (session_id, owner, scope_id, state, derived, as_of, accepted_at, invalidated_at)
SELECT id, owner, %(scope_id)s, %(state)s, %(derived)s, %(as_of)s, %(accepted_at)s, CASE WHEN %(late)s THEN now() END
FROM sessions WHERE id = %(session_id)s
"""

# An entry's time moves on when it is confirmed.
_IS_THERE = """
SELECT 1 FROM working_memories WHERE session_id = %(session_id)s AND scope_id = %(scope_id)s
    AND (%(derived)s OR NOT derived AND as_of >= %(as_of)s AND state = %(state)s) LIMIT 1
"""

_CONFIRM = "UPDATE working_memories SET as_of = greatest(as_of, %(as_of)s) WHERE id = %(id)s"

# A record can't have been written after it arrived. If it says so, the latest date that can be true counts instead.
_BELIEVABLE_TIME = f"""
SELECT CASE WHEN %(claimed)s::timestamptz <= arrived THEN %(claimed)s::timestamptz ELSE coalesce((
    SELECT said_at FROM events WHERE source_id = latest.id AND said_at <= arrived ORDER BY sequence DESC LIMIT 1
), arrived, now()) END
FROM (SELECT (SELECT id FROM sources WHERE session_id = %(session_id)s ORDER BY {SOURCE_ORDER} DESC LIMIT 1)) latest,
LATERAL (SELECT max(received_at) AS arrived FROM batches WHERE source_id = latest.id) batch
"""

# A session that was flushed to both projects has a current entry in each, and keeps the later.
_KEEP_ONE_CURRENT = """
UPDATE working_memories entry SET invalidated_at = now() FROM working_memories later
WHERE entry.scope_id IN (%(old)s, %(new)s) AND entry.invalidated_at IS NULL AND %(principal)s IN ('', entry.owner)
    AND later.scope_id IN (%(old)s, %(new)s) AND later.invalidated_at IS NULL AND later.session_id = entry.session_id
    AND (later.as_of, later.id) > (entry.as_of, entry.id)
"""
_MOVE_WORKING_MEMORIES = """
UPDATE working_memories SET scope_id = %(new)s WHERE scope_id = %(old)s AND %(principal)s IN ('', owner)
"""

_FORGET_IN_SCOPES = """
DELETE FROM working_memories WHERE scope_id = ANY(%(scope_ids)s::int[]) AND owner = coalesce(%(owner)s, owner)
"""


def save_working_memory(
    db: Db, state: str, *, session_id: int, scope_id: int, as_of: datetime, accepted_at: datetime, derived: bool
) -> None:
    db.lock(f"working memory {session_id}")
    if derived:
        as_of = db.value(_BELIEVABLE_TIME, session_id=session_id, claimed=as_of)
    entry = {"session_id": session_id, "scope_id": scope_id, "as_of": as_of, "accepted_at": accepted_at}
    entries = db.rows(_ENTRIES, **entry)
    current = next((each for each in entries if each["current"]), None)
    if derived and current and not current["derived"]:
        return
    for each in entries:
        if each["derived"] == derived and _canonical(each["state"]) == _canonical(state):
            # The state is still true as of now, so a flush dated in between must not replace it.
            db.execute(_CONFIRM, id=each["id"], as_of=as_of)
            return
    late = bool(current and _rank({**entry, "derived": derived}) < _rank(current))
    if current and not late:
        db.execute("UPDATE working_memories SET invalidated_at = now() WHERE id = %(id)s", id=current["id"])
    db.execute(_ADD, state=state, derived=derived, late=late, **entry)


def restore_working_memory(
    db: Db, state: str, *, session_id: int, scope_id: int, as_of: datetime, derived: bool
) -> bool:
    """Store an exported entry, and say whether it was missing. A derived one only fills an empty place."""
    db.lock(f"working memory {session_id}")
    entry: Row = {"session_id": session_id, "scope_id": scope_id, "as_of": as_of, "accepted_at": datetime.now(UTC)}
    if db.value(_IS_THERE, state=state, derived=derived, **entry):
        return False
    if derived:  # Its records come later, so its time can't be checked against theirs.
        db.execute(_ADD, state=state, derived=True, late=False, **entry)
    else:
        save_working_memory(db, state, derived=False, **entry)
    return True


def replace_state(db: Db, entry_id: int, state: str) -> int:
    return db.execute("UPDATE working_memories SET state = %(state)s WHERE id = %(id)s", id=entry_id, state=state)


def move_to_scope(db: Db, old_shelf: int, new_shelf: int, principal: str) -> None:
    """When projects merge. An empty `principal` stands for everybody."""
    for statement in (_KEEP_ONE_CURRENT, _MOVE_WORKING_MEMORIES):
        db.execute(statement, old=old_shelf, new=new_shelf, principal=principal)


def forget_of_session(db: Db, session_id: int) -> int:
    return db.execute("DELETE FROM working_memories WHERE session_id = %(id)s", id=session_id)


def forget_in_scopes(db: Db, scope_ids: Collection[int], owner: str | None) -> int:
    """With no `owner`, everybody's."""
    return db.execute(_FORGET_IN_SCOPES, scope_ids=list(scope_ids), owner=owner)


def _rank(entry: Row) -> tuple[object, ...]:
    """The higher one is current, whichever job ran first. What a caller supplied outranks what was derived.

    A later derivation has read more of the session, so it wins whatever dates the records carry.
    """
    return (0, entry["accepted_at"]) if entry["derived"] else (1, entry["as_of"], entry["accepted_at"])


def _canonical(state: str) -> str:
    """Compared as text, since to Python 0 equals false."""
    return canonical_json(json.loads(state))
