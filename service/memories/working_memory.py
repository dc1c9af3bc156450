"""Where a session stood. One entry is current; the others are its history."""

import json
from datetime import datetime

from service.catalog import Db
from service.foundation.content import canonical_json

_ENTRIES = """
SELECT id, state, derived, as_of, accepted_at, invalidated_at IS NULL AS current FROM working_memories
WHERE session_id = %(session_id)s AND (invalidated_at IS NULL OR as_of = %(as_of)s)
"""

_ADD = """
INSERT INTO working_memories (session_id, owner, scope_id, state, derived, as_of, accepted_at, invalidated_at)
SELECT id, owner, %(scope_id)s, %(state)s, %(derived)s, %(as_of)s, %(accepted_at)s, CASE WHEN %(late)s THEN now() END
FROM sessions WHERE id = %(session_id)s
"""

_CONFIRM = "UPDATE working_memories SET as_of = greatest(as_of, %(as_of)s) WHERE id = %(id)s"


def save_working_memory(
    db: Db, state: str, *, session_id: int, scope_id: int, as_of: datetime, accepted_at: datetime, derived: bool
) -> None:
    db.lock(f"working memory {session_id}")
    entries = db.rows(_ENTRIES, session_id=session_id, as_of=as_of)
    current = next((entry for entry in entries if entry["current"]), None)
    if derived and current and not current["derived"]:
        return
    for entry in entries:
        if entry["derived"] == derived and _canonical(entry["state"]) == _canonical(state):
            # Still true as of now, so a flush from in between must not replace it.
            db.execute(_CONFIRM, id=entry["id"], as_of=as_of)
            return
    # What a caller supplied outranks what was derived. Otherwise the later one stands, in whatever order they ran.
    late = bool(
        current
        and (not derived, as_of, accepted_at) < (not current["derived"], current["as_of"], current["accepted_at"])
    )
    if current and not late:
        db.execute("UPDATE working_memories SET invalidated_at = now() WHERE id = %(id)s", id=current["id"])
    entry = {"session_id": session_id, "scope_id": scope_id, "as_of": as_of, "accepted_at": accepted_at}
    db.execute(_ADD, state=state, derived=derived, late=late, **entry)


def _canonical(state: str) -> str:
    """Compared as text, since to Python 0 equals false."""
    return canonical_json(json.loads(state))
