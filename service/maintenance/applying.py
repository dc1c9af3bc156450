"""Carries a plan out, or only records it, in transactions short enough that no flush waits long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from service.catalog import Row
from service.index.generations import ensure_generation
from service.jobs.runner import Run
from service.maintenance.plan import Action, Change, Memory, Plan, Step
from service.maintenance.retirement import relied_on
from service.maintenance.writing import current_rows, write_columns
from service.memories import store
from service.memories.deletion import delete_memories
from service.memories.run_records import Record, add_records
from service.memories.scopes import lock_every_scope, lock_scope
from service.memories.store import Edge, Status

STEPS_AT_ONCE = 200  # a flush of the scope waits for one such commit
AUTHOR = "maintenance"

_PASS_SUPPORT = """
INSERT INTO supports SELECT heir, given.*
FROM unnest(%(givers)b::int8[], %(heirs)b::int8[]) pair (giver, heir),
LATERAL (SELECT session_id, stated_by FROM supports WHERE memory_id = giver OFFSET 0) given
ON CONFLICT DO NOTHING RETURNING memory_id, session_id
"""

_REMEMBER_GROUP = """
INSERT INTO abstracted_groups (shelf_id, run_id, entity, digest, member_id)
SELECT %(shelf_id)s, %(run_id)s, * FROM unnest(%(entities)s::text[], %(digests)s::text[], %(members)b::int8[])
ON CONFLICT (shelf_id, entity) DO UPDATE
SET run_id = excluded.run_id, digest = excluded.digest, member_id = excluded.member_id, spared = false
"""

_FORGET_GROUPS = "DELETE FROM abstracted_groups WHERE shelf_id = %(shelf_id)s AND entity = ANY(%(entities)s::text[])"


@dataclass
class Applier:
    run: Run
    plan: Plan
    run_id: int
    preview: bool
    skipped: int = 0
    # Memories that someone else changed after they were planned for. Every later step on them is skipped too.
    _overtaken: set[int] = field(default_factory=set)

    def carry_out(self) -> None:
        for part in self.plan.parts:
            for steps in _batches(part) if isinstance(part, list) else part():
                self._commit(steps)

    def _commit(self, steps: Sequence[Step]) -> None:
        db, corpus = self.run.db, self.run.corpus
        doomed = [change.memory.id for change in _changes(steps) if change.memory and change.action is Action.DELETE]
        ensure_generation(db, self.plan.settings, corpus)
        # A preview locks too, so that it can't record the text of a source that is being erased.
        if doomed and not self.preview:
            lock_every_scope(db, corpus)
            self._overtaken |= relied_on(db, doomed)
        else:
            lock_scope(db, corpus, self.plan.shelf_id)
        current = current_rows(db, [memory_id for step in steps for memory_id in _involved(step)])
        steps = [step for step in steps if self._still_holds(step, current)]
        records = {id(change): _record_of(change, current) for change in _changes(steps)}
        if not self.preview:
            self._add_abstractions(steps, records)
            self._change_memories(list(_changes(steps)), records, current)
        add_records(db, self.run_id, list(records.values()), "planned" if self.preview else "applied")
        self.run.checkpoint({})

    def _still_holds(self, step: Step, current: dict[int, Row]) -> bool:
        if self.preview:
            return all(memory_id in current for memory_id in _involved(step))
        expected = {change.memory.id: change.memory.version for change in step.changes if change.memory and change.sets}

        def is_as_planned(memory_id: int) -> bool:
            if memory_id not in current:
                return False
            if memory_id in expected:
                return memory_id not in self._overtaken and current[memory_id]["version"] == expected[memory_id]
            return Status(current[memory_id]["status"]).is_live

        if all(map(is_as_planned, _involved(step))):
            return True
        self._overtaken.update(expected)
        self.skipped += len(step.changes)
        return False

    def _add_abstractions(self, steps: Sequence[Step], records: dict[int, Record]) -> None:
        db, shelf_id = self.run.db, self.plan.shelf_id
        if not (groups := [step.group for step in steps if step.group]):
            return
        made = [(records[id(change)], change.abstraction) for change in _changes(steps) if change.abstraction]
        episodes = [abstraction.episode for _, abstraction in made]
        at = self.run.job["created_at"]
        refs = store.add_memories(
            db, self.run.corpus, shelf_id, episodes, author=AUTHOR, at=at, status=Status.ACTIVE, level=1
        )
        sources = []
        for ref, (record, abstraction) in zip(refs, made, strict=True):
            record.memory_id, record.memory_uid, record.draft, record.version = ref.id, ref.uid, None, 1
            sources += [(ref.id, source_id) for source_id in abstraction.source_ids]
        store.link(db, Edge.ABSTRACTS, sources)
        db.execute(_FORGET_GROUPS, shelf_id=shelf_id, entities=[group.entity for group in groups])
        groups = [group for group in groups if group.source_ids]
        db.execute(
            _REMEMBER_GROUP,
            shelf_id=shelf_id,
            run_id=self.run_id,
            entities=[group.entity for group in groups],
            digests=[group.digest for group in groups],
            members=[group.source_ids[0] for group in groups],
        )

    def _change_memories(self, changes: Sequence[Change], records: dict[int, Record], current: dict[int, Row]) -> None:
        db = self.run.db
        columns, doomed, conflicts, merges, bequests = {}, [], [], [], []
        for change in changes:
            if (memory := change.memory) is None:
                continue
            record = records[id(change)]
            if change.action is Action.DELETE:
                doomed.append(memory.id)
                record.memory_id = None
            elif change.sets:
                record.before, record.version = _before(memory, change), memory.version + 1
                columns[memory.id] = {**change.sets, "spared": False, "version": record.version}
            if change.target_id and change.action is Action.LINK_CONFLICT:
                conflicts.append((memory.id, change.target_id))
            elif change.target_id:
                bequests.append((memory.id, change.target_id))
                merges += [(change.target_id, memory.id)] if change.action is Action.MERGE else []
        write_columns(db, columns, current)
        for edge, pairs in ((Edge.CONFLICTS_WITH, conflicts), (Edge.SUPERSEDES, merges)):
            if pairs:
                store.link(db, edge, pairs)
        if bequests:
            by_memory = {record.memory_id: record for record in records.values()}
            givers, heirs = map(list, zip(*bequests, strict=True))
            for support in db.rows(_PASS_SUPPORT, givers=givers, heirs=heirs):
                by_memory[support["memory_id"]].gained_sessions.append(support["session_id"])
        if doomed:
            delete_memories(db, self.run.corpus, doomed)


def _batches(steps: list[Step]) -> Iterator[list[Step]]:
    return (steps[start : start + STEPS_AT_ONCE] for start in range(0, len(steps), STEPS_AT_ONCE))


def _changes(steps: Sequence[Step]) -> Iterator[Change]:
    return (change for step in steps for change in step.changes)


def _involved(step: Step) -> Iterator[int]:
    yield from step.group.source_ids if step.group else ()
    for change in step.changes:
        yield from filter(None, (change.memory and change.memory.id, change.target_id))


def _record_of(change: Change, current: dict[int, Row]) -> Record:
    record = Record(change.stage, change.action, change.reason, target_id=change.target_id)
    if change.memory:
        record.memory_id, record.memory_uid = change.memory.id, current[change.memory.id]["uid"]
    if change.abstraction:
        record.draft, record.source_ids = change.abstraction.episode.content, list(change.abstraction.source_ids)
    return record


def _before(memory: Memory, change: Change) -> dict[str, object]:
    return {name: getattr(memory, name) for name in (*change.sets, "version")}
