"""The ledger's part in redacting again: the payloads of jobs that wait or are parked."""

import json
from collections import Counter
from collections.abc import Sequence

from psycopg.types.json import Jsonb

from backstory.redaction import redact_json
from service.catalog import Db, Row
from service.foundation.content import Json, compact_json
from service.jobs.queues import Kind
from service.jobs.runner import Wait

AT_ONCE = 50
_KINDS_WITH_TEXT = [
    kind.value for kind in (Kind.FLUSH_SESSION, Kind.REMEMBER, Kind.RESTORE_MEMORIES, Kind.DECIDE_PROMOTION)
]

_NEXT = f"""
SELECT id, state, payload FROM jobs
WHERE corpus = %(corpus)s AND id > %(after)s AND payload IS NOT NULL AND kind = ANY(%(kinds)s)
ORDER BY id LIMIT {AT_ONCE} FOR UPDATE
"""
_REWRITE = "UPDATE jobs SET payload = %(payload)s WHERE id = %(id)s"


def next_jobs(db: Db, corpus: str, after: str) -> list[Row]:
    """Locked, so that none of them starts meanwhile."""
    return db.rows(_NEXT, corpus=corpus, after=after, kinds=_KINDS_WITH_TEXT)


def redact_payloads(db: Db, jobs: Sequence[Row]) -> Counter[str]:
    changed = 0
    for job in jobs:
        if (payload := _redacted(job["payload"])) != job["payload"]:
            if job["state"] == "running":
                raise Wait("A job is storing text that has yet to be redacted.")
            changed += db.execute(_REWRITE, id=job["id"], payload=Jsonb(payload))
    return Counter(jobs=changed)


def _redacted(payload: Json) -> Json:
    cleaned: Json = redact_json(payload)[0]
    if state := payload.get("working_memory"):  # It is JSON held in a string, and must stay JSON.
        cleaned["working_memory"] = compact_json(redact_json(json.loads(state))[0])
    return cleaned
