"""The statements that keep learned memories. `service.learning` decides what they say, and holds every scope's lock."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from psycopg.types.json import Jsonb

from service.catalog import Db
from service.foundation.content import Json
from service.memories import store
from service.memories.deletion import delete_memories, groundless
from service.memories.store import TOUCHED, Episode, Status

# `lesson.status` is the one that learning last gave it, so any other is a person's doing.
JUDGED = "(pinned OR (status <> lesson ->> 'status' AND merged_into IS NULL))"
# What a person has made of a lesson can't be learned again: they judged it, proposed it, or decided on a proposal.
IN_A_PERSONS_HANDS = f"""({JUDGED} OR EXISTS (
    SELECT FROM promotion_items JOIN promotions ON promotions.id = promotion_id
    WHERE memory_id = memories.id AND (state <> 'proposed' OR extension_id IS DISTINCT FROM 'learning')
))"""

_SETTLED_HERE = f"""
SELECT shelf_id, matter FROM unnest(%(shelf_ids)s::int[], %(matters)s::int8[]) theirs (shelf_id, matter)
WHERE EXISTS (SELECT FROM unlearned WHERE (shelf_id, matter) = (theirs.shelf_id, theirs.matter)) OR EXISTS (
    SELECT FROM memories WHERE (shelf_id, matter) = (theirs.shelf_id, theirs.matter) AND (
        {IN_A_PERSONS_HANDS} OR EXISTS (SELECT FROM supports WHERE memory_id = memories.id AND stated_by <> %(by)s)
    )
)
"""
_LEAVE_TO_A_PERSON = f"""
WITH barred AS (
    INSERT INTO unlearned SELECT * FROM unnest(%(shelf_ids)s::int[], %(matters)s::int8[]) ON CONFLICT DO NOTHING
)
SELECT id FROM memories JOIN unnest(%(shelf_ids)s::int[], %(matters)s::int8[]) theirs (shelf_id, matter)
    USING (shelf_id, matter)
WHERE NOT {IN_A_PERSONS_HANDS}
"""
# Once none of its author's sessions bears a lesson out, as after unsharing or erasure, it must not name them.
_DESCRIBE = f"""
UPDATE memories SET matter = %(matter)s, lesson = %(lesson)s, {TOUCHED},
    importance = CASE WHEN stands_alone THEN importance ELSE %(importance)s END,
    author = CASE WHEN author = ANY(%(owners)s::text[]) THEN author ELSE %(speaker)s END
WHERE id = %(id)s
"""
_WITHDRAW = "DELETE FROM supports WHERE memory_id = ANY(%(ids)b::int8[]) AND edition IS NOT NULL"
_CITE = """
INSERT INTO supports (memory_id, session_id, stated_by, edition, first_sequence, last_sequence)
SELECT %(id)s, * FROM jsonb_to_recordset(%(evidence)s) AS cited (
    session_id int8, owner text, edition text, first_sequence int8, last_sequence int8
) ON CONFLICT DO NOTHING
"""
_NO_LONGER_LEARNED = f"UPDATE memories SET matter = NULL, lesson = NULL, {TOUCHED} WHERE id = ANY(%(ids)b::int8[])"


class Evidence(NamedTuple):
    session_id: int
    owner: str
    edition: str
    first_sequence: int
    last_sequence: int


def add_lesson(
    db: Db, corpus: str, shelf_id: int, episode: Episode, status: Status, *, author: str, at: datetime
) -> int:
    (memory,) = store.add_memories(db, corpus, shelf_id, [episode], author=author, at=at, status=status)
    return memory.id


def describe_lesson(
    db: Db, memory_id: int, matter: int, lesson: Json, importance: int, evidence: Sequence[Evidence], *, speaker: str
) -> None:
    authorship = {"owners": [each.owner for each in evidence], "speaker": speaker}
    db.execute(_DESCRIBE, id=memory_id, matter=matter, lesson=Jsonb(lesson), importance=importance, **authorship)
    db.execute(_WITHDRAW, ids=[memory_id])
    db.execute(_CITE, id=memory_id, evidence=Jsonb([each._asdict() for each in evidence]))


def remove_lessons(db: Db, corpus: str, ids: Sequence[int]) -> Counter[str]:
    """One that a person has since stated in the same words stays, as theirs."""
    db.execute(_WITHDRAW, ids=ids)
    db.execute(_NO_LONGER_LEARNED, ids=ids)
    return delete_memories(db, corpus, groundless(db, ids))


def bar_lessons(db: Db, corpus: str, shelves_and_matters: Sequence[tuple[int, int]], *, by: str) -> int:
    """That person has deleted each of these on another server. Return how many are newly barred here.

    One that somebody has judged here, or that others' sessions bear out, stays.
    """
    shelf_ids, matters = map(list, zip(*shelves_and_matters, strict=True))
    settled = db.rows(_SETTLED_HERE, shelf_ids=shelf_ids, matters=matters, by=by)
    if fresh := sorted(set(shelves_and_matters) - {(row["shelf_id"], row["matter"]) for row in settled}):
        leave_to_a_person(db, corpus, fresh)
    return len(fresh)


def leave_to_a_person(db: Db, corpus: str, shelves_and_matters: Sequence[tuple[int, int]]) -> None:
    """A person has had the last word on each of these lessons, so none is kept or learned again."""
    shelf_ids, matters = map(list, zip(*shelves_and_matters, strict=True))
    remove_lessons(db, corpus, db.column(_LEAVE_TO_A_PERSON, shelf_ids=shelf_ids, matters=matters))
