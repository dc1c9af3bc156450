"""When beat, the broker and each queue's workers last showed life, and which chores are failing."""

from service.catalog import Db

BEAT, BROKER = "beat", "broker"
BROKER_OUTAGE = "broker outage"  # recorded in place of BROKER while beat can't reach it
# Beat ticks every two seconds, so this much silence is no accident.
SILENT_SECONDS = 12

# A chore's row has this before its name, and stands from a failure until its next success.
_FAILED = "failed "

_RECORD = "INSERT INTO heartbeats VALUES (%(name)s, now()) ON CONFLICT (name) DO UPDATE SET seen_at = now()"

_AGES = f"""
SELECT name, date_part('epoch', now() - seen_at) AS age FROM heartbeats
WHERE NOT starts_with(name, '{_FAILED}') AND name <> '{BROKER_OUTAGE}'
"""

# A busy worker may go from one job to the next without running a sweep, so its jobs count as signs of life too.
_ALIVE = f"""
SELECT name FROM heartbeats WHERE seen_at > now() - interval '{SILENT_SECONDS} seconds'
UNION SELECT queue FROM jobs WHERE state = 'running' AND lease_until > now()
UNION SELECT queue FROM jobs WHERE finished_at > now() - interval '{SILENT_SECONDS} seconds' AND attempts > 0
"""

# Every chore runs several times an hour, so an older row is of one that no longer exists.
_FAILING_CHORES = f"""
SELECT substr(name, {len(_FAILED) + 1}) FROM heartbeats
WHERE starts_with(name, '{_FAILED}') AND seen_at > now() - interval '1 hour' ORDER BY 1
"""


def record_heartbeat(db: Db, part: str) -> None:
    db.execute(_RECORD, name=part)


def heartbeat_ages(db: Db) -> dict[str, float]:
    return {row["name"]: row["age"] for row in db.rows(_AGES)}


def parts_alive(db: Db) -> set[str]:
    return set(db.column(_ALIVE))


def record_chore(db: Db, name: str, *, failed: bool) -> None:
    db.execute(_RECORD if failed else "DELETE FROM heartbeats WHERE name = %(name)s", name=_FAILED + name)


def failing_chores(db: Db) -> list[str]:
    return db.column(_FAILING_CHORES)
