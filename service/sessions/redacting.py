"""The sessions' part in redacting again: their records, and the labels taken from those."""

import json
from collections import Counter
from collections.abc import Iterator

from backstory.redaction import redact_json
from service.catalog import Db, Row
from service.foundation.content import Json, compact_json
from service.sessions.chunking import lock_passages
from service.sessions.events import sha256_hex
from service.sessions.records import label, opening_words
from service.sessions.store import lock_sessions, relabel_session

_NEXT = """
SELECT id, uid FROM sessions
WHERE corpus = %(corpus)s AND id > %(after)s AND erased_at IS NULL ORDER BY id LIMIT 1
"""
_EVENTS = """
SELECT source_id, sequence, record, normalized_hash FROM events
WHERE source_id = ANY(ARRAY(SELECT id FROM sources WHERE session_id = %(id)s))
"""
_REWRITE = """
UPDATE events SET record = %(record)s, normalized_hash = %(normalized_hash)s
WHERE source_id = %(source_id)s AND sequence = %(sequence)s
"""
_COUNT = "UPDATE sources SET redactions = redactions + %(secrets)s WHERE id = %(id)s"


def next_session(db: Db, corpus: str, after: int) -> Row | None:
    return db.row(_NEXT, corpus=corpus, after=after)


def redact_event(event: Json) -> tuple[Json, int]:
    """Return a stored or archived event as today's rules leave it, and how many secrets it held.

    Its id and the hash of what was sent stay, so citations hold and the same upload is still a replay.
    """
    record = json.loads(event["record"])
    cleaned, secrets = redact_json(record)
    if cleaned == record:
        return event, 0
    stored = compact_json(cleaned)
    # A record that was damaged must not come out of this looking whole.
    is_whole = sha256_hex(event["record"]) == event["normalized_hash"]
    return event | {"record": stored} | ({"normalized_hash": sha256_hex(stored)} if is_whole else {}), secrets


def redact_session(db: Db, session: Row) -> Counter[str]:
    """If anything is counted, the caller remakes what is derived from the session, in the same transaction."""
    lock_passages(db, session["id"])
    events, secrets = 0, Counter[int]()
    new_titles: dict[str | None, str | None] = {}
    for old in db.stream(_EVENTS, id=session["id"]):
        new, found = redact_event(old)
        if new is not old:
            events += db.execute(_REWRITE, **new)
            secrets[old["source_id"]] += found
            new_titles.update(zip(_titles_in(old), _titles_in(new), strict=True))
    if not events:
        return Counter()
    # Only now, so that uploads to a session with nothing to redact never wait.
    (locked,) = lock_sessions(db, [session["id"]])
    if locked["erased_at"]:
        return Counter()
    relabel_session(db, session["id"], **_labels(locked, new_titles))
    for source_id, count in secrets.items():
        db.execute(_COUNT, id=source_id, secrets=count)
    return Counter(sessions=1, events=events, secrets=secrets.total())


def _titles_in(event: Json) -> Iterator[str | None]:
    record = json.loads(event["record"])
    if isinstance(record, dict):
        yield from (label(record, "title"), opening_words(record))


def _labels(session: Row, new_titles: dict[str | None, str | None]) -> Json:
    # A title may end in the middle of a secret, where no rule would know it. So it is taken from its record again.
    title = session["title"] and new_titles.get(session["title"], session["title"])
    labels: Json = redact_json({"title": title, "harness": session["harness"], "task_ids": session["task_ids"]})[0]
    return labels
