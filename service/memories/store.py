"""The statements that change memories. Their callers hold the scope's lock."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from service.catalog import Db, Row
from service.index.contents import add_passages
from service.memories.entities import entities_of
from service.memories.sameness import Keys, keys_of
from service.passages.store import Passage, set_voice_of_memories
from service.passages.voices import Voice

LIVE = "status IN ('new', 'active')"
# Every UPDATE of a memory sets these: the mirror goes by the time, and maintenance by the version.
TOUCHED = "changed_at = clock_timestamp(), version = memories.version + 1"
# Search takes passages with adjacent places for neighbours in a conversation. Memories have none, so they lie apart.
PLACE_SPACING = -16
REINFORCE_BY = 0.1
# What a statement says about itself, besides its source and entities.
STRENGTHS = ("importance", "confidence", "decay", "pinned")


class Status(StrEnum):
    NEW = "new"
    ACTIVE = "active"
    SUPERSEDED = "superseded"
    STALE = "stale"
    SUGGESTED = "suggested"  # a doubtful lesson, until a person accepts it

    @property
    def is_live(self) -> bool:
        return self in LIVE_STATUSES

    @property
    def voice(self) -> Voice:
        return Voice.MEMORY if self.is_live else Voice.RETIRED_MEMORY


LIVE_STATUSES = (Status.NEW, Status.ACTIVE)


class MemoryKind(StrEnum):
    FACT = "fact"
    RULE = "rule"
    PITFALL = "pitfall"
    COMMAND = "command"
    DECISION = "decision"


class Edge(StrEnum):
    SAME_AS = "SAME_AS"
    SUPERSEDES = "SUPERSEDES"
    ABSTRACTS = "ABSTRACTS"
    CONFLICTS_WITH = "CONFLICTS_WITH"


@dataclass(frozen=True)
class Episode:
    content: str
    source: str | None = None
    importance: int = 5
    confidence: float = 0.8
    decay: float = 0
    entities: Sequence[str] = ()
    pinned: bool = False
    kind: str = MemoryKind.FACT

    @property
    def content_hash(self) -> str:
        return hashlib.sha256(self.content.strip().encode()).hexdigest()


class Ref(NamedTuple):
    id: int
    uid: str


class Stored(NamedTuple):
    """A memory's row. From `uid` on, the fields are in the order of the columns below."""

    episode: Episode
    uid: str
    shelf_id: int
    author: str
    status: Status
    status_reason: str | None
    level: int
    stands_alone: bool
    created_at: datetime
    revised_at: datetime


_COLUMNS = {
    "id": "int8",
    "uid": "text",
    "shelf_id": "int4",
    "author": "text",
    "status": "text",
    "status_reason": "text",
    "level": "int2",
    "stands_alone": "bool",
    "created_at": "timestamptz",
    "revised_at": "timestamptz",
    "content": "text",
    "content_hash": "text",
    "source": "text",
    "kind": "text",
    "importance": "int2",
    "confidence": "float8",
    "effective_confidence": "float8",
    "decay": "float8",
    "pinned": "bool",
    "entities": "text[]",
    **dict.fromkeys(Keys._fields, "int8"),
}

_NEW_IDS = "SELECT nextval(pg_get_serial_sequence('memories', 'id')) FROM generate_series(1, %(count)s)"

# The scope is tested outside the subquery. Otherwise a query plan that was made while the scope was small would read
# through all of it for each hash.
_FIND_LIVE = f"""
SELECT wanted AS content_hash, found.* FROM unnest(%(hashes)s::text[]) wanted, LATERAL (
    SELECT id, uid, status, shelf_id FROM memories WHERE content_hash = wanted OFFSET 0
) found WHERE shelf_id = %(shelf_id)s AND {LIVE}
"""

# Only an active memory gains confidence here. Consolidation reinforces a new one, by all of its support at once.
_RESTATE = f"""
UPDATE memories SET importance = greatest(importance, %(importance)s), pinned = pinned OR %(pinned)s,
    decay = least(decay, %(decay)s),
    (confidence, effective_confidence) = (
        SELECT sure, sure FROM least(1, greatest(confidence, %(confidence)s) + {REINFORCE_BY} * (
            status = 'active' AND %(session_id)s::int8 IS NOT NULL
            AND NOT EXISTS (SELECT FROM supports WHERE (memory_id, session_id) = (memories.id, %(session_id)s))
        )::int) unrounded, round(unrounded::numeric, 6) sure
    ),
    stands_alone = stands_alone OR %(session_id)s::int8 IS NULL, revised_at = greatest(revised_at, %(at)s), {TOUCHED},
    restated_by = CASE WHEN %(session_id)s::int8 IS NULL AND %(by)s <> ALL(restated_by)
                  THEN restated_by || %(by)s::text ELSE restated_by END
WHERE id = %(id)s
"""

_SET_STATUS = f"""
UPDATE memories SET status = %(status)s, status_reason = %(reason)s, {TOUCHED},
    merged_into = CASE WHEN NOT %(live)s THEN merged_into END
WHERE id = ANY(%(ids)b::int8[])
"""

_PART = "UPDATE memories SET merged_into = NULL, corrected_into = NULL, correction = NULL WHERE id = %(id)s"

_SUPPORT = """
INSERT INTO supports SELECT id, %(session_id)s, %(by)s, id = ANY(%(founded)b::int8[]) FROM unnest(%(ids)b::int8[]) id
ON CONFLICT DO NOTHING
"""

_LINK = """
INSERT INTO edges SELECT memory_id, %(type)s, target_id FROM unnest(%(ids)b::int8[], %(targets)b::int8[])
    pair (memory_id, target_id) ON CONFLICT DO NOTHING
"""

_UNLINK = """
DELETE FROM edges WHERE memory_id = ANY(%(ids)b::int8[]) AND type = %(type)s
    AND (memory_id, target_id) IN (SELECT * FROM unnest(%(ids)b::int8[], %(targets)b::int8[]))
"""

_LINKED = "SELECT memory_id, target_id FROM edges WHERE memory_id = ANY(%(ids)b::int8[]) AND type = %(type)s"


def add_memories(
    db: Db,
    corpus: str,
    shelf_id: int,
    episodes: Sequence[Episode],
    *,
    author: str,
    at: datetime,
    stands_alone: bool = False,
    status: Status = Status.NEW,
    level: int = 0,
) -> list[Ref]:
    """Store them with their entities and terms, so that they are recalled at once, and queue their vectors."""
    shared = (shelf_id, author, status, None, level, stands_alone, at, at)
    return insert_memories(db, corpus, [Stored(episode, new_uid(), *shared) for episode in episodes])


def insert_memories(db: Db, corpus: str, memories: Sequence[Stored]) -> list[Ref]:
    if not memories:
        return []
    ids = db.column(_NEW_IDS, count=len(memories))
    pairs = [(Ref(new_id, memory.uid), memory) for new_id, memory in zip(ids, memories, strict=True)]
    db.copy("memories", _COLUMNS, ((ref.id, *memory[1:], *_columns_of(memory.episode)) for ref, memory in pairs))
    for shelf_id in sorted({memory.shelf_id for memory in memories}):
        of_shelf = [(ref, memory) for ref, memory in pairs if memory.shelf_id == shelf_id]
        passages = [passage_of(ref, each.episode.content, each.status, each.created_at) for ref, each in of_shelf]
        add_passages(db, corpus, shelf_id, passages)
    return [ref for ref, _ in pairs]


def new_uid() -> str:
    return f"mem_{secrets.token_hex(12)}"


def passage_of(memory: Ref, content: str, status: Status, at: datetime) -> Passage:
    return Passage(memory.uid, content, status.voice, at, place=memory.id * PLACE_SPACING, memory_id=memory.id)


def find_live(db: Db, shelf_id: int, episodes: Iterable[Episode]) -> dict[str, Ref]:
    """The scope's live memories that say exactly the same, by content hash."""
    rows = db.rows(_FIND_LIVE, shelf_id=shelf_id, hashes=[episode.content_hash for episode in episodes])
    return {row["content_hash"]: Ref(row["id"], row["uid"]) for row in rows}


def restate(db: Db, memory_id: int, episode: Episode, *, at: datetime, session_id: int | None, by: str) -> None:
    """Said again, a memory takes the stronger of the two statements, and more if the session is new to it."""
    strengths = {name: getattr(episode, name) for name in STRENGTHS}
    db.execute(_RESTATE, id=memory_id, at=at, session_id=session_id, by=by, **strengths)


def set_status(db: Db, ids: Sequence[int], status: Status, reason: str | None = None) -> None:
    db.execute(_SET_STATUS, ids=ids, status=status.value, reason=reason, live=status.is_live)
    set_voice_of_memories(db, ids, status.voice)


def set_pinned(db: Db, memory_id: int, *, pinned: bool) -> None:
    db.execute(f"UPDATE memories SET pinned = %(pinned)s, {TOUCHED} WHERE id = %(id)s", id=memory_id, pinned=pinned)


def rest_on_its_source(db: Db, copy_id: int) -> None:
    """A restored copy stands alone until its promotion is restored too, and after that only if it was stated again."""
    db.execute(f"UPDATE memories SET stands_alone = restated_by <> '{{}}', {TOUCHED} WHERE id = %(id)s", id=copy_id)


def part(db: Db, memory: Row) -> None:
    """Cut a memory loose from the one that it was merged into or corrected by."""
    if successor := memory["merged_into"] or memory["corrected_into"]:
        db.execute(_PART, id=memory["id"])
        unlink(db, Edge.SUPERSEDES, [(successor, memory["id"])])


def add_support(db: Db, ids: Sequence[int], session_id: int, stated_by: str, founded: Sequence[int] = ()) -> None:
    """`founded` are those of them that this session was the first to state."""
    db.execute(_SUPPORT, ids=ids, session_id=session_id, by=stated_by, founded=list(founded))


def abstractions_of(db: Db, ids: Iterable[int]) -> list[int]:
    statement = "SELECT memory_id FROM edges WHERE target_id = ANY(%(ids)b::int8[]) AND type = 'ABSTRACTS'"
    return db.column(statement, ids=list(ids))


def link(db: Db, edge: Edge, pairs: Sequence[tuple[int, int]]) -> None:
    """Each pair is a memory and its target."""
    db.execute(_LINK, type=edge.value, ids=[pair[0] for pair in pairs], targets=[pair[1] for pair in pairs])


def unlink(db: Db, edge: Edge, pairs: Sequence[tuple[int, int]]) -> None:
    db.execute(_UNLINK, type=edge.value, ids=[pair[0] for pair in pairs], targets=[pair[1] for pair in pairs])


def linked(db: Db, edge: Edge, ids: Sequence[int]) -> set[tuple[int, int]]:
    """These memories' edges of one type, as pairs."""
    return {(row["memory_id"], row["target_id"]) for row in db.rows(_LINKED, type=edge.value, ids=ids)}


def _columns_of(episode: Episode) -> tuple[object, ...]:
    strengths = episode.importance, episode.confidence, episode.confidence, episode.decay, episode.pinned
    entities = entities_of(episode.content, episode.entities)
    return (
        episode.content,
        episode.content_hash,
        episode.source,
        str(episode.kind),
        *strengths,
        entities,
        *keys_of(episode.content),
    )
