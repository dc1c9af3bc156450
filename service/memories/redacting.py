"""The memories' part in redacting again. It is the one time that a memory's content changes."""

import json
from collections import Counter
from collections.abc import Sequence

from psycopg.types.json import Jsonb

from backstory.redaction import redact, redact_json
from service.catalog import Db, Row
from service.foundation.content import compact_json
from service.index.contents import replace_passages
from service.memories import mirror
from service.memories.deletion import delete_memories
from service.memories.derivation import derive_working_memory
from service.memories.run_records import forget_records
from service.memories.sameness import keys_of
from service.memories.scopes import scope_sql
from service.memories.store import TOUCHED, Episode, Ref, Status, abstractions_of, passage_of
from service.memories.working_memory import replace_state
from service.passages.store import passages_of_memories

AT_ONCE = 500

_NEXT = f"""
SELECT memory.id, content, source, entities, lesson FROM memories memory
JOIN shelves shelf ON shelf.id = memory.shelf_id
WHERE shelf.corpus = %(corpus)s AND memory.id > %(after)s ORDER BY memory.id LIMIT {AT_ONCE}
"""
_NEXT_LESSONS = """
SELECT shelf.id, projects, owner, matters FROM shelves shelf, LATERAL (
    SELECT array_agg(matter) AS matters FROM memories WHERE shelf_id = shelf.id AND matter IS NOT NULL
) learned WHERE corpus = %(corpus)s AND shelf.id > %(after)s AND matters IS NOT NULL ORDER BY shelf.id LIMIT 1
"""
_AS_THEY_STAND = """
SELECT id, content, source, entities, lesson FROM memories WHERE id = ANY(%(ids)b::int8[]) ORDER BY id
"""
_REWRITE = f"""
UPDATE memories SET content = %(content)s, content_hash = %(content_hash)s, source = %(source)s,
    entities = %(entities)s, statement_key = %(statement_key)s, shape_key = %(shape_key)s, stance_key = %(stance_key)s,
    lesson = %(lesson)s, {TOUCHED}
WHERE id = %(id)s RETURNING *, (SELECT {scope_sql()} FROM shelves shelf WHERE id = shelf_id) AS scope
"""
# A flush that is retried arrives redacted, and must still be recognised.
_RESTATE = """
WITH old AS (
    DELETE FROM statements WHERE memory_uid = ANY(%(uids)s::text[]) RETURNING session_id, shelf_id, memory_uid
)
INSERT INTO statements (session_id, shelf_id, content_hash, memory_uid)
SELECT session_id, old.shelf_id, content_hash, uid FROM old JOIN memories ON uid = memory_uid ON CONFLICT DO NOTHING
"""

_STATES = "SELECT id, state, derived, invalidated_at FROM working_memories WHERE session_id = %(id)s FOR UPDATE"


def next_memories(db: Db, corpus: str, after: int) -> list[Row]:
    return db.rows(_NEXT, corpus=corpus, after=after)


def next_lessons(db: Db, corpus: str, after: int) -> Row | None:
    """The next shelf that has any, with their `matters`."""
    return db.row(_NEXT_LESSONS, corpus=corpus, after=after)


def holding_secrets(memories: Sequence[Row]) -> list[int]:
    return [memory["id"] for memory in memories if _redacted(memory) != memory]


def redact_memories(db: Db, corpus: str, ids: Sequence[int]) -> Counter[str]:
    """The caller holds `lock_every_scope`. Abstractions and drafts of them go, since those may reword a secret."""
    memories = [_rewrite(db, corpus, _redacted(memory)) for memory in db.rows(_AS_THEY_STAND, ids=ids)]
    db.execute(_RESTATE, uids=[memory["uid"] for memory in memories])
    files = sum(mirror.rewrite_files(db, memory) for memory in memories)
    records = forget_records(db, ids)
    gone = delete_memories(db, corpus, abstractions_of(db, ids))
    return Counter(
        memories=len(memories),
        mirror_files=files + gone["mirror_files"],
        run_records=records + gone["run_records"],
        abstractions=gone["memories"] + gone["abstractions"] + gone["promoted_copies"],
    )


def redact_working_memories(db: Db, session_id: int, *, records_changed: bool) -> Counter[str]:
    """A derived state holds cut-off texts, in which no rule would know a secret. So it is derived again."""
    entries, changed = db.rows(_STATES, id=session_id), 0
    is_outdated = records_changed and any(entry["derived"] for entry in entries)
    derived = derive_working_memory(db, session_id) if is_outdated else None
    for entry in entries:
        old = json.loads(entry["state"])
        new = derived.state if derived and entry["derived"] else redact_json(old)[0]
        if new != old:
            changed += replace_state(db, entry["id"], compact_json(new))
    return Counter(working_memories=changed)


def _redacted(memory: Row) -> Row:
    content, source = redact(memory["content"]), memory["source"] and redact(memory["source"])
    before, after = f"{memory['content']} {memory['source']}".casefold(), f"{content} {source}".casefold()
    # A secret, or a piece of one, may have been taken for the name of something.
    kept = [entity for entity in memory["entities"] if entity.casefold() in after or entity.casefold() not in before]
    entities, lesson = list(dict.fromkeys(map(redact, kept))), redact_json(memory["lesson"])[0]
    return memory | {"content": content, "source": source, "entities": entities, "lesson": lesson}


def _rewrite(db: Db, corpus: str, redacted: Row) -> Row:
    content, columns = redacted["content"], redacted | {"lesson": redacted["lesson"] and Jsonb(redacted["lesson"])}
    memory = db.one(_REWRITE, **columns, content_hash=Episode(content).content_hash, **keys_of(content)._asdict())
    passage = passage_of(Ref(memory["id"], memory["uid"]), content, Status(memory["status"]), memory["created_at"])
    replace_passages(db, corpus, memory["shelf_id"], passages_of_memories(db, [memory["id"]]), [passage])
    return memory
