"""Brings learned memories into line with their lessons. What a person has done to one stands."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from service.catalog import Db, Row
from service.catalog.parameters import array
from service.foundation.content import Json
from service.grants.shelves import ensure_shelf, find_shelf
from service.learning.lesson import Lesson
from service.learning.proposing import propose_if_it_recurs
from service.memories import store
from service.memories.deletion import unlearn
from service.memories.lessons import JUDGED, add_lesson, describe_lesson, remove_lessons
from service.memories.scopes import lock_every_scope
from service.memories.settling import settle
from service.memories.store import Episode, Status
from service.noticing.sightings import matter_of

SOURCE = "learned from sessions"

# `lesson.status` is the one that learning last gave it. If it is now out of recall for another reason, that was a
# person's doing, by their own hand or by maintenance that they set up.
_TURNED_DOWN = "(status IN ('superseded', 'stale') AND merged_into IS NULL AND status <> lesson ->> 'status')"
# A person has pinned it, accepted it or had it promoted, which would be lost if the project's lesson took its place.
_ADOPTED = f"""(NOT {_TURNED_DOWN} AND (
    {JUDGED} OR EXISTS (SELECT FROM promotion_items WHERE memory_id = memories.id AND copy_id IS NOT NULL)
))"""
_KNOWN = f"""
SELECT id, matter, kind, content, status, pinned, lesson, {_TURNED_DOWN} AS is_turned_down,
       {_ADOPTED} AS is_adopted,
       EXISTS (SELECT FROM promotion_items WHERE memory_id = memories.id) AS is_proposed
FROM memories WHERE shelf_id = %(shelf_id)s AND matter IS NOT NULL ORDER BY id
"""
_BEING_SHARED = """
SELECT memory_id FROM supports JOIN sessions session ON session.id = session_id JOIN digests USING (session_id)
WHERE memory_id = ANY(%(ids)b::int8[]) AND session.owner = %(owner)s AND digests.shelf_id <> session.shelf_id
    AND NOT session.private
"""
_BARRED = f"""
SELECT found.matter, shelf.owner FROM shelves shelf, LATERAL (
    SELECT matter FROM unlearned WHERE shelf_id = shelf.id AND matter = ANY(%(matters)s::int8[])
    UNION SELECT matter FROM memories WHERE shelf_id = shelf.id AND matter = ANY(%(matters)s::int8[])
        AND shelf.owner <> %(owner)s AND (shelf.owner = '' OR {_TURNED_DOWN})
) found
WHERE shelf.corpus = %(corpus)s AND shelf.holds = 'memories' AND shelf.projects = %(projects)s::text[]
    AND (shelf.owner = %(owner)s OR shelf.projects <> '{{}}')
"""


def known_lessons(db: Db, corpus: str, projects: Sequence[str], owner: str) -> list[Row]:
    return db.rows(_KNOWN, shelf_id=find_shelf(db, corpus, "memories", projects, owner))


def adopted(known: Sequence[Row], owner: str) -> set[int]:
    """The matters of the private lessons that their owner keeps, even once the project has learned the same."""
    return {each["matter"] for each in known if owner and each["is_adopted"]}


def being_shared(db: Db, known: Sequence[Row], owner: str) -> set[int]:
    """Those of `adopted` whose sightings are between two shelves. They are weighed again as each session arrives."""
    matters = {each["id"]: each["matter"] for each in known if owner and each["is_adopted"]}
    return {matters[each] for each in db.column(_BEING_SHARED, ids=list(matters), owner=owner)} if matters else set()


def barred(db: Db, corpus: str, projects: Sequence[str], owner: str, matters: Collection[int]) -> set[tuple[int, str]]:
    """Pairs of a matter and the person whose sightings of it no longer count, or nobody's name for everybody's.

    Someone who turned a private lesson down doesn't teach it to the project by sharing the sessions, and what the
    project has learned or turned down is not learned in private too.
    """
    rows = db.rows(_BARRED, corpus=corpus, projects=list(projects), owner=owner, matters=array(matters))
    return {(row["matter"], "" if row["owner"] == owner else row["owner"]) for row in rows}


def keep(
    db: Db,
    corpus: str,
    projects: Sequence[str],
    owner: str,
    lessons: Mapping[int, Lesson | None],
    known: Sequence[Row],
    *,
    may_add: bool,
) -> Counter[str]:
    """Return the receipt of what was deleted. Most of the time nothing has changed, and no lock is taken."""
    if not _changes(lessons, known, may_add=may_add):
        return Counter()
    lock_every_scope(db, corpus)
    shelf_id = ensure_shelf(db, corpus, "memories", projects, owner)
    # A person may have changed or deleted one while this waited for the lock.
    known = db.rows(_KNOWN, shelf_id=shelf_id)
    deleted = barred(db, corpus, projects, owner, lessons.keys() - adopted(known, owner))
    lessons = {matter: None if (matter, "") in deleted else lesson for matter, lesson in lessons.items()}
    going: list[Row] = []
    for matter in _changes(lessons, known, may_add=may_add):
        lesson, memories = lessons[matter], [each for each in known if each["matter"] == matter]
        # There are two only after projects have been merged. The one that has been handled is kept.
        memory = max(memories, key=lambda each: (each["is_turned_down"], _has_been_handled(each)), default=None)
        kept_id = lesson and _keep_one(db, corpus, shelf_id, matter, lesson, memory)
        going += [each for each in memories if each["id"] != kept_id]
        if lesson and kept_id and projects:
            propose_if_it_recurs(db, corpus, shelf_id, kept_id, matter, lesson)
    unlearn(db, [each["id"] for each in going if each["is_turned_down"]])
    return remove_lessons(db, corpus, [each["id"] for each in going]) if going else Counter()


def _changes(lessons: Mapping[int, Lesson | None], known: Sequence[Row], *, may_add: bool) -> list[int]:
    """The matters whose memories are not as their lessons would have them."""
    stored: dict[int, list[Json]] = {}
    for memory in known:
        stored.setdefault(memory["matter"], []).append(memory["lesson"])
    return [
        matter
        for matter, lesson in sorted(lessons.items())
        if stored.get(matter, []) != ([_as_stored(lesson)] if lesson else []) and (may_add or matter in stored)
    ]


def _as_stored(lesson: Lesson) -> Json:
    evidence = matter_of(lesson.text, *(str(each.evidence) for each in lesson.witnesses))
    standing = {"status": lesson.status.value, "reason": lesson.reason}
    return {**lesson.facts, **standing, "sessions": len(lesson.witnesses), "evidence": evidence}


def _keep_one(db: Db, corpus: str, shelf_id: int, matter: int, lesson: Lesson, memory: Row | None) -> int | None:
    """Return the id of the memory that now holds the lesson, or None if there is to be none."""
    if memory and _keeps_its_wording(memory, lesson):
        memory_id: int = memory["id"]
        was = memory["lesson"]["status"], memory["lesson"].get("reason")
        if memory["status"] == was[0] and was != (lesson.status, lesson.reason) and not memory["pinned"]:
            store.set_status(db, [memory_id], lesson.status, lesson.reason)
            settle(db, corpus, [memory_id])
    elif memory and memory["is_turned_down"]:
        return None
    else:
        was_accepted = memory and memory["status"] == Status.ACTIVE != memory["lesson"]["status"]
        status, pinned = Status.ACTIVE if was_accepted else lesson.status, bool(memory and memory["pinned"])
        episode = Episode(lesson.text, SOURCE, lesson.importance, pinned=pinned, kind=lesson.kind)
        speaker = lesson.speaker
        memory_id = add_lesson(db, corpus, shelf_id, episode, status, author=speaker.evidence.owner, at=speaker.at)
        if status is Status.STALE:
            store.set_status(db, [memory_id], status, lesson.reason)
    stored = _as_stored(lesson)
    if memory and memory["is_turned_down"]:  # `_TURNED_DOWN` must go on seeing the two statuses differ.
        stored["status"] = memory["lesson"]["status"]
    evidence = [each.evidence for each in lesson.witnesses]
    describe_lesson(db, memory_id, matter, stored, lesson.importance, evidence, speaker=lesson.speaker.evidence.owner)
    return memory_id


def _keeps_its_wording(memory: Row, lesson: Lesson) -> bool:
    """A memory's text never changes, so a better wording is a new memory. One that has been handled is kept."""
    other_wordings = lesson.other_wordings if _has_been_handled(memory) else ()
    return memory["content"] in (lesson.text, *other_wordings)


def _has_been_handled(memory: Row) -> bool:
    """Whether something would be lost with its id: a person's judgement of it, a proposal or a merge."""
    return bool(memory["pinned"] or memory["is_proposed"] or memory["status"] != memory["lesson"]["status"])
