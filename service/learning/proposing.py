"""Proposes for a person's own scope what they have met in several of their projects."""

from service.catalog import Db
from service.grants.end_users import user_hash_of
from service.grants.shelves import ensure_shelf
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.learning.lesson import Lesson
from service.memories import proposals
from service.memories.store import LIVE, MemoryKind, Status

PROJECTS_TO_RECUR_IN = 2

# A matter is proposed to a person only once, whatever became of the proposal. Projects that each get past
# an error in their own way, such as with different formatters, have no pitfall in common.
_WHO_MET_IT_ELSEWHERE = f"""
SELECT support.stated_by FROM memories memory JOIN shelves shelf ON shelf.id = memory.shelf_id
JOIN supports support ON support.memory_id = memory.id
WHERE memory.matter = %(matter)s AND {LIVE} AND shelf.corpus = %(corpus)s AND shelf.projects <> '{{}}'
    AND memory.lesson->'remedy' IS NOT DISTINCT FROM (SELECT lesson->'remedy' FROM memories WHERE id = %(id)s)
GROUP BY 1 HAVING count(DISTINCT shelf.projects) >= {PROJECTS_TO_RECUR_IN} AND bool_or(memory.id = %(id)s)
EXCEPT
SELECT target.owner FROM memories memory JOIN promotion_items item ON item.memory_id = memory.id
JOIN promotions promotion ON promotion.id = item.promotion_id JOIN shelves target ON target.id = promotion.to_shelf_id
WHERE memory.matter = %(matter)s AND promotion.corpus = %(corpus)s
"""


def propose_if_it_recurs(db: Db, corpus: str, shelf_id: int, memory_id: int, matter: int, lesson: Lesson) -> None:
    # That two projects are tested by the same command says nothing about a third.
    if lesson.kind is MemoryKind.COMMAND or lesson.status is not Status.ACTIVE:
        return
    for person in db.column(_WHO_MET_IT_ELSEWHERE, corpus=corpus, matter=matter, id=memory_id):
        if user_hash_of(person):  # an application's end user, who has no way to decide a proposal
            continue
        target = ensure_shelf(db, corpus, "memories", [], person)
        uid = proposals.propose(
            db, corpus, [memory_id], proposer=person, source=shelf_id, target=target, extension_id="learning"
        )
        enqueue(db, corpus, Work(Kind.PROPOSE_PROMOTION, {"promotion_id": uid}))
