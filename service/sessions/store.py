"""The statements that change a session's row. Their callers hold its lock, unless a function says otherwise."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from service.catalog import Db, Row
from service.foundation.rules import RULES_VERSION
from service.grants import Grant
from service.grants.end_users import namespace_of, uid_once_erased
from service.grants.shelves import ensure_shelf
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.sessions.events import Event
from service.sessions.records import SOURCE_ORDER, label, opening_words, users_title

MAX_TASK_IDS = 1000
IDLE_SESSIONS_AT_ONCE = 200

# The session that a caller means by an id, even if it is erased. Its parameters are `naming`'s.
NAMED = "corpus = %(corpus)s AND uid IN (%(uid)s, %(erased_uid)s) AND namespace = %(namespace)s"

_LOCK = f"SELECT * FROM sessions WHERE {NAMED} FOR NO KEY UPDATE"
_LOCK_BY_ID = "SELECT * FROM sessions WHERE id = %(id)s FOR NO KEY UPDATE"
_CREATE = f"""
INSERT INTO sessions (corpus, uid, namespace, owner, private, shelf_id, indexed_shelf_id, started_at, rules_version)
VALUES (%(corpus)s, %(uid)s, %(namespace)s, %(principal)s, %(private)s, %(shelf_id)s, %(shelf_id)s,
        coalesce(%(started_at)s, now()), {RULES_VERSION})
ON CONFLICT DO NOTHING
"""
_SHELVE = "UPDATE sessions SET shelf_id = %(shelf_id)s, private = %(private)s WHERE id = %(id)s"
_DESCRIBE = """
UPDATE sessions SET events = events + %(accepted)s, unflushed_since = now(), task_ids = %(task_ids)s,
    harness = coalesce(harness, %(harness)s), title = coalesce(%(title)s, title, %(stand_in)s),
    parent_uid = coalesce(parent_uid, %(parent_uid)s),
    first_timestamp = least(first_timestamp, %(first)s), last_timestamp = greatest(last_timestamp, %(last)s)
WHERE id = %(id)s
"""
_RELABEL = "UPDATE sessions SET title = %(title)s, harness = %(harness)s, task_ids = %(task_ids)s WHERE id = %(id)s"
_HIDE = """
UPDATE sessions SET erased_at = now(), title = NULL, harness = NULL, parent_uid = NULL, task_ids = '{}', events = 0,
                    first_timestamp = NULL, last_timestamp = NULL, unflushed_since = NULL
WHERE id = %(id)s
"""
# The session's latest event names the project where it left off.
_TAKE_IDLE = f"""
UPDATE sessions SET unflushed_since = NULL WHERE id = ANY(ARRAY(
    SELECT id FROM sessions WHERE unflushed_since < now() - %(idle)s
        -- An imported session was idle long before it came, so it need only have stopped arriving.
        OR (unflushed_since < now() - interval '1 minute' AND last_timestamp < now() - %(idle)s)
    LIMIT {IDLE_SESSIONS_AT_ONCE} FOR NO KEY UPDATE SKIP LOCKED
))
RETURNING id, corpus, owner, parent_uid, (
    SELECT project_id FROM events WHERE source_id = (
        SELECT id FROM sources WHERE session_id = sessions.id ORDER BY {SOURCE_ORDER} DESC LIMIT 1
    ) AND project_id IS NOT NULL ORDER BY sequence DESC LIMIT 1
) AS project_id
"""


def naming(grant: Grant, uid: str) -> dict[str, object]:
    return {**grant.params, "uid": uid, "erased_uid": uid_once_erased(uid, namespace_of(grant.principal))}


def lock_session(db: Db, grant: Grant, uid: str) -> Row | None:
    """The session that the caller means by this id, whoever owns it. Every write to a session takes this lock first."""
    return _with_projects(db, db.row(_LOCK, **naming(grant, uid)))


def lock_sessions(db: Db, ids: Iterable[int]) -> Iterator[Row]:
    """The same lock, on each in turn."""
    return filter(None, (_with_projects(db, db.row(_LOCK_BY_ID, id=session_id)) for session_id in ids))


def _with_projects(db: Db, session: Row | None) -> Row | None:
    if session:
        # In a second statement: the first may have waited for a writer, whose new shelf it would not see.
        session["projects"] = db.value("SELECT projects FROM shelves WHERE id = %(id)s", id=session["shelf_id"])
    return session


def create_session(
    db: Db, grant: Grant, uid: str, projects: Collection[str], started_at: datetime | None, *, private: bool
) -> Row:
    """Return it locked. If another request has just created it, that one's session is returned."""
    shelf_id = _shelf_for(db, grant.corpus, grant.principal, projects, private)
    db.execute(_CREATE, uid=uid, private=private, shelf_id=shelf_id, started_at=started_at, **grant.params)
    session = lock_session(db, grant, uid)
    assert session is not None
    return session


def shelve_session(db: Db, session: Row, projects: Collection[str], *, private: bool) -> None:
    """Who sees it changes with this transaction. What is derived from it follows in a job."""
    if (set(projects), private) == (set(session["projects"]), session["private"]):
        return
    shelf_id = _shelf_for(db, session["corpus"], session["owner"], projects, private)
    session.update(projects=sorted(set(projects)), private=private, shelf_id=shelf_id)
    db.execute(_SHELVE, id=session["id"], shelf_id=shelf_id, private=private)
    enqueue(db, session["corpus"], Work(Kind.RESHELVE_SESSION, {"session_id": session["id"]}))


def describe_session(db: Db, session: Row, events: Sequence[Event]) -> None:
    """Take in what newly stored events say about the session as a whole."""

    def labels(name: str) -> list[str]:
        return [found for event in events if name in event.fields and (found := label(event.fields, name))]

    times = [event.said_at for event in events if event.said_at]
    db.execute(
        _DESCRIBE,
        id=session["id"],
        accepted=sum(event.quarantine_reason is None for event in events),
        task_ids=list(dict.fromkeys(session["task_ids"] + labels("task_id")))[:MAX_TASK_IDS],
        harness=next(iter(labels("harness")), None),
        title=next(filter(None, (users_title(event.fields) for event in reversed(events))), None),
        stand_in=next(filter(None, (*labels("title")[-1:], *(opening_words(event.fields) for event in events))), None),
        parent_uid=next(iter(labels("parent_session_uid")), None),
        first=min(times, default=None),
        last=max(times, default=None),
    )


def relabel_session(db: Db, session_id: int, *, title: str | None, harness: str | None, task_ids: list[str]) -> None:
    db.execute(_RELABEL, id=session_id, title=title, harness=harness, task_ids=task_ids)


def hide_session(db: Db, session_id: int) -> None:
    """The emptied row stays, so that the session can't be uploaded again."""
    db.execute(_HIDE, id=session_id)


# These need no lock taken beforehand: each is one statement that depends on nothing read before it.


def take_idle_sessions(db: Db, idle: timedelta) -> list[Row]:
    return db.rows(_TAKE_IDLE, idle=idle)


def retitle_session(db: Db, session_id: int, title: str) -> None:
    """Ingestion gives a session a title at once, and its digest a better one."""
    db.execute(
        "UPDATE sessions SET title = %(title)s WHERE id = %(id)s AND erased_at IS NULL", id=session_id, title=title
    )


def note_indexed(db: Db, session_id: int, shelf_id: int) -> None:
    db.execute("UPDATE sessions SET indexed_shelf_id = %(shelf)s WHERE id = %(id)s", id=session_id, shelf=shelf_id)


def note_archived(db: Db, session_id: int, shelf_id: int) -> None:
    db.execute("UPDATE sessions SET archived_shelf_id = %(shelf)s WHERE id = %(id)s", id=session_id, shelf=shelf_id)


def note_rules_version(db: Db, session_ids: Sequence[int], version: int) -> None:
    statement = "UPDATE sessions SET rules_version = %(version)s WHERE id = ANY(%(ids)b::int8[])"
    db.execute(statement, ids=session_ids, version=version)


def _shelf_for(db: Db, corpus: str, owner: str, projects: Collection[str], private: bool) -> int:
    """With no project to be shared with, a session is its owner's alone."""
    return ensure_shelf(db, corpus, "sessions", projects, owner if private or not projects else "")


def hash_erased_id(db: Db, session_id: int) -> None:
    """Changing a unique column waits for all who refer to the row, so its transaction must hold no other lock."""
    session = db.one("SELECT uid, namespace FROM sessions WHERE id = %(id)s", id=session_id)
    statement = "UPDATE sessions SET uid = %(uid)s WHERE id = %(id)s AND uid <> %(uid)s"
    db.execute(statement, id=session_id, uid=uid_once_erased(session["uid"], session["namespace"]))
