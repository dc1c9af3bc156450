"""Stage two: sums up the memories about each entity, for the groups that have changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from service.catalog import Row
from service.maintenance.abstractors import ABSTRACTORS, Abstractor, AbstractorFailed
from service.maintenance.options import Options
from service.maintenance.plan import Abstraction, Action, Change, Memory, Plan, Stage, Step, batched, to_status
from service.memories.abstractions import OUTDATED, Group, noted_digests
from service.memories.store import LIVE, Episode, Status

STAGE = Stage.ABSTRACTION
MOST_SOURCES = 40
FAILURES_IN_A_ROW = 3

# Memories that this run is about to retire are left out. Otherwise the next run would have to redo their groups.
_MEMBERS = """
SELECT lower(entity) AS entity, entity AS spelling, id, statement_key, pinned, importance * confidence AS strength
FROM (
    SELECT *, unnest(entities) AS entity FROM planned
    WHERE status = 'active' AND level = 0 AND (pinned OR decayed(confidence, decay, revised_at, %(k)s) >= %(floor)s)
) member
"""

_GROUPS = f"""
SELECT entity, sum(statement_key)::text AS members
FROM (SELECT DISTINCT entity, statement_key FROM ({_MEMBERS}) member) said
GROUP BY entity HAVING count(*) >= %(threshold)s
"""

_STRONGEST = f"""
SELECT entity, min(spelling) AS spelling,
       (array_agg(id ORDER BY pinned DESC, strength DESC, id DESC))[:{MOST_SOURCES}] AS ids
FROM (
    SELECT DISTINCT ON (entity, statement_key) * FROM ({_MEMBERS}) member
    WHERE entity IN (SELECT unnest(%(entities)s::text[])) ORDER BY entity, statement_key, pinned DESC, id
) said GROUP BY entity ORDER BY entity
"""

# An abstraction's first entity is its group's.
_ABSTRACTIONS = f"""
SELECT id, lower(entities[1]) AS entity FROM memories WHERE shelf_id = %(shelf_id)s AND level > 0 AND {LIVE}
"""

_TEXTS = """
SELECT id, content, confidence, importance,
       ARRAY(SELECT target_id FROM edges WHERE memory_id = memories.id AND type = 'ABSTRACTS') AS source_ids
FROM memories WHERE id = ANY(%(ids)b::int8[])
"""

# A source that was merged away is still true.
_OF_FALLEN_SOURCES = """id IN (
    SELECT memory_id FROM edges WHERE type = 'ABSTRACTS' AND target_id = ANY(ARRAY(
        SELECT id FROM planned WHERE status IN ('superseded', 'stale') AND merged_into IS NULL
    ))
)"""


def abstract(plan: Plan) -> None:
    options = plan.options
    if not options.abstractor:
        return
    abstractor = ABSTRACTORS[options.abstractor](plan.settings)
    floor = {"k": options.retire_decay_k, "floor": options.confidence_floor}
    digests = _digests(plan.rows(_GROUPS, threshold=options.abstraction_threshold, **floor), options)
    done = noted_digests(plan.db, plan.shelf_id, undone_too=plan.scheduled)
    changed = [entity for entity, digest in digests.items() if options.force or done.get(entity) != digest]
    entity_of = _entities_of_abstractions(plan)
    earlier: defaultdict[str, list[Memory]] = defaultdict(list)
    if changed or set(entity_of.values()) - digests.keys():
        for memory in plan.memories(f"level > 0 AND {LIVE}"):
            earlier[entity_of.get(memory.id, "")].append(memory)
    plan.add(
        [
            _withdrawal(memory, entity, "its group is gone")
            for entity in sorted(earlier.keys() - digests.keys())
            for memory in earlier[entity]
            if not memory.pinned
        ]
    )
    if changed:
        rows = plan.rows(_STRONGEST, entities=changed, **floor)
        plan.reserved.update(memory.id for entity in changed for memory in earlier[entity])
        noted = noted_digests(plan.db, plan.shelf_id, changed)
        work = [
            (row["spelling"], Group(row["entity"], digests[row["entity"]], row["ids"], noted.get(row["entity"])))
            for row in rows
        ]
        plan.defer(lambda: _summarise_groups(plan, abstractor, work, earlier))


def withdraw_outdated(plan: Plan) -> None:
    """Even with no abstractor, an abstraction mustn't go on repeating a source that was corrected or retired."""
    if entity_of := _entities_of_abstractions(plan):
        outdated = plan.memories(f"level > 0 AND {LIVE} AND NOT pinned AND {_OF_FALLEN_SOURCES}")
        plan.add(
            [
                _withdrawal(memory, entity_of.get(memory.id, ""), OUTDATED)
                for memory in outdated
                if memory.id not in plan.reserved
            ]
        )


def _digests(groups: Sequence[Row], options: Options) -> dict[str, str]:
    """Entities that always come together make one group, under the first of their names."""
    names = {row["members"]: row["entity"] for row in sorted(groups, key=lambda row: row["entity"], reverse=True)}
    return {name: f"{options.abstractor} {options.abstraction_target} {members}" for members, name in names.items()}


def _entities_of_abstractions(plan: Plan) -> dict[int, str]:
    return {row["id"]: row["entity"] for row in plan.db.rows(_ABSTRACTIONS, shelf_id=plan.shelf_id)}


def _withdrawal(abstraction: Memory, entity: str, reason: str) -> Step:
    """The group is recorded as empty, so that it counts as changed whatever becomes of it."""
    return Step([to_status(STAGE, Action.RETIRE, abstraction, Status.STALE, reason)], Group(entity, "", ()))


def _summarise_groups(
    plan: Plan, abstractor: Abstractor, work: Sequence[tuple[str, Group]], earlier: dict[str, list[Memory]]
) -> Iterator[list[Step]]:
    failures_in_a_row = 0
    for some in batched(work, abstractor.groups_per_commit):
        ids = [each for _, group in some for each in (*group.source_ids, *(old.id for old in earlier[group.entity]))]
        texts = {row["id"]: row for row in plan.db.rows(_TEXTS, ids=ids)}
        plan.db.commit()  # no transaction stays open while a model thinks
        steps = []
        for spelling, group in some:
            if not all(source_id in texts for source_id in group.source_ids):
                continue
            try:
                made = _summarise(abstractor, spelling, [texts[each] for each in group.source_ids], plan)
            except AbstractorFailed as failure:
                plan.failures.append(str(failure))
                failures_in_a_row += 1
            else:
                failures_in_a_row = 0
                steps.append(Step(_replacing(earlier[group.entity], made, texts), group))
        yield steps
        if failures_in_a_row >= FAILURES_IN_A_ROW:
            return


def _summarise(abstractor: Abstractor, entity: str, sources: Sequence[Row], plan: Plan) -> list[Abstraction]:
    made = []
    for summary in abstractor.summarise(entity, [row["content"] for row in sources], plan.options.abstraction_target):
        used = [sources[position] for position in summary.sources]
        episode = Episode(
            summary.text,
            source=f"{plan.options.abstractor} abstractor",
            importance=round(fmean(row["importance"] for row in used)),
            # No surer than its weakest source, so it never crowds its sources out of a brief.
            confidence=min(row["confidence"] for row in used),
            entities=[entity],
        )
        made.append(Abstraction(episode, sorted(row["id"] for row in used)))
    return made


def _replacing(earlier: Sequence[Memory], made: Sequence[Abstraction], texts: dict[int, Row]) -> list[Change]:
    """An abstraction that has come out just as before stays, and so does a pinned one."""
    fresh = {abstraction.episode.content: abstraction for abstraction in made}
    replaced = []
    for memory in (memory for memory in earlier if memory.id in texts):
        text = texts[memory.id]
        again = fresh.get(text["content"])
        if again and (memory.pinned or again.source_ids == sorted(text["source_ids"])):
            del fresh[text["content"]]
        elif not memory.pinned:
            replaced.append(to_status(STAGE, Action.REPLACE, memory, Status.SUPERSEDED, "its group was summed up anew"))
    return [
        *(
            Change(STAGE, Action.ABSTRACT, f"sums up {len(a.source_ids)} memories", abstraction=a)
            for a in fresh.values()
        ),
        *replaced,
    ]
