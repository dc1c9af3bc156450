"""Remakes one session's derived data, or one scope's, in a single transaction: search finds the old or the new."""

from service.catalog import Db
from service.digests.following import catch_up
from service.foundation.content import Json
from service.foundation.rules import RULES_VERSION
from service.grants import shelves
from service.index.contents import replace_passages
from service.jobs.runner import Run
from service.memories.scopes import lock_scope
from service.passages.store import Passage
from service.passages.voices import Voice
from service.sessions import store
from service.sessions.chunking import chunk_again

_MEMORY_PASSAGES = "SELECT id, chunk_id, text, voice, said_at, place, memory_id FROM passages WHERE shelf_id = %(id)s"


def rebuild_session(run: Run) -> Json:
    remake_session(run.db, run.corpus, run.payload["session_id"])
    return {}


def remake_session(db: Db, corpus: str, session_id: int) -> None:
    if chunk_again(db, corpus, session_id):
        catch_up(db, session_id, afresh=True)
        store.note_rules_version(db, [session_id], RULES_VERSION)


def rebuild_memories(run: Run) -> Json:
    db, shelf_id = run.db, run.payload["shelf_id"]
    lock_scope(db, run.corpus, shelf_id)
    rows = db.rows(_MEMORY_PASSAGES, id=shelf_id)
    old_ids = [row.pop("id") for row in rows]
    passages = [Passage(voice=Voice(row.pop("voice")), **row) for row in rows]
    replace_passages(db, run.corpus, shelf_id, old_ids, passages)
    shelves.note_rules_version(db, [shelf_id], RULES_VERSION)
    return {}
