"""Carries a plan out, or only records it, in transactions short enough that no flush waits long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from service.catalog import Row
from service.index.generations import ensure_generation
from service.jobs.runner import Run
from service.maintenance import previews
from service.maintenance.holding import holding_steps
from service.maintenance.plan import Action, Change, Plan, Step, batched, changes_of, current_rows
from service.memories import abstractions, rewriting, store
from service.memories.deletion import delete_memories
from service.memories.run_records import Record, add_records
from service.memories.scopes import lock_every_scope, lock_scope
from service.memories.settling import settle
from service.memories.store import Edge, Status

STEPS_AT_ONCE = 200  # a flush of the scope waits for one such commit
AUTHOR = "maintenance"

_TAKEN_OUT_OF_RECALL = """
SELECT DISTINCT memory_id FROM maintenance_changes
WHERE run_id = %(run_id)s AND state = 'applied' AND action IN ('retire', 'set_aside', 'replace')
"""


@dataclass
class Applier:
    run: Run
    plan: Plan
    run_id: int
    preview: bool
    skipped: int = 0
    _commits: int = 0

    def carry_out(self) -> None:
        for part in self.plan.parts:
            for steps in batched(part, STEPS_AT_ONCE) if isinstance(part, list) else part():
                self._commit(steps)
        # This comes last, so that the plan's own steps are the ones that withdraw abstractions, and can be undone.
        for ids in batched(self.run.db.column(_TAKEN_OUT_OF_RECALL, run_id=self.run_id), STEPS_AT_ONCE):
            lock_every_scope(self.run.db, self.run.corpus)
            settle(self.run.db, self.run.corpus, ids, spare_pins=True)
            self.run.checkpoint({})

    def _commit(self, steps: Sequence[Step]) -> None:
        db, corpus = self.run.db, self.run.corpus
        ensure_generation(db, self.plan.settings, corpus)
        # A preview locks too, so that it can't record the text of a source that is being erased.
        if not self.preview and any(change.action is Action.DELETE for change in changes_of(steps)):
            lock_every_scope(db, corpus)
        else:
            lock_scope(db, corpus, self.plan.shelf_id)
        current = current_rows(db, [memory_id for step in steps for memory_id in step.involved()])
        intact = [step for step in steps if all(memory_id in current for memory_id in step.involved())]
        if self.preview:
            add_records(db, self.run_id, list(self._previewed(intact, current)), "planned")
        else:
            holding = holding_steps(db, self.plan.shelf_id, intact, current)
            self.skipped += len(list(changes_of(steps))) - len(list(changes_of(holding)))
            # Whoever applies a preview is told which of its changes fell away.
            held = {step.number for step in holding}
            fallen = [step for step in intact if step.number is not None and step.number not in held]
            add_records(db, self.run_id, list(_records(fallen, current).values()), "skipped")
            self._make(holding, current)
        self._commits += 1
        self.run.checkpoint({})

    def _previewed(self, steps: Sequence[Step], current: dict[int, Row]) -> Iterator[Record]:
        for position, step in enumerate(steps):
            for change in step.changes:
                record = _record_of(change, current, step=self._commits * STEPS_AT_ONCE + position)
                record.planned = previews.as_planned(change, step, part=self._commits)
                yield record

    def _make(self, steps: Sequence[Step], current: dict[int, Row]) -> None:
        records = _records(steps, current)
        self._add_abstractions(steps, records)
        self._change_memories(list(changes_of(steps)), records, current)
        add_records(self.run.db, self.run_id, list(records.values()), "applied")

    def _add_abstractions(self, steps: Sequence[Step], records: dict[int, Record]) -> None:
        db, shelf_id = self.run.db, self.plan.shelf_id
        if not (groups := [step.group for step in steps if step.group]):
            return
        made = [(records[id(change)], change.abstraction) for change in changes_of(steps) if change.abstraction]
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
        abstractions.note_groups(db, shelf_id, self.run_id, groups)

    def _change_memories(self, changes: Sequence[Change], records: dict[int, Record], current: dict[int, Row]) -> None:
        db = self.run.db
        columns, doomed, conflicts, merges, restatements = {}, [], [], [], []
        for change in changes:
            if (memory := change.memory) is None:
                continue
            record, stored = records[id(change)], current[memory.id]
            if change.action is Action.DELETE:
                doomed.append(memory.id)
                record.memory_id = None
            elif change.sets:
                record.before = {name: stored[name] for name in (*change.sets, "version")}
                record.version = stored["version"] + 1
                columns[memory.id] = {**change.sets, "spared": False, "version": record.version}
            if change.target_id and change.action is Action.LINK_CONFLICT:
                conflicts.append((memory.id, change.target_id))
            elif change.target_id:
                restatements.append((memory.id, change.target_id))
                merges += [(change.target_id, memory.id)] if change.action is Action.MERGE else []
        rewriting.write_columns(db, columns, current)
        for edge, pairs in ((Edge.CONFLICTS_WITH, conflicts), (Edge.SUPERSEDES, merges)):
            if pairs:
                store.link(db, edge, pairs)
        if restatements:
            by_memory = {record.memory_id: record for record in records.values()}
            for support in rewriting.pass_support(db, restatements):
                by_memory[support["memory_id"]].gained_sessions.append(support["session_id"])
        if doomed:
            # That a correction has faded doesn't make the wording before it true again.
            delete_memories(db, self.run.corpus, doomed, by=AUTHOR, revive=False)


def _records(steps: Sequence[Step], current: dict[int, Row]) -> dict[int, Record]:
    """By the `id` of each change."""
    return {id(change): _record_of(change, current, step.number) for step in steps for change in step.changes}


def _record_of(change: Change, current: dict[int, Row], step: int | None) -> Record:
    record = Record(change.stage, change.action, change.reason, target_id=change.target_id, step=step)
    if change.memory:
        record.memory_id, record.memory_uid = change.memory.id, current[change.memory.id]["uid"]
    if change.abstraction:
        record.draft, record.source_ids = change.abstraction.episode.content, list(change.abstraction.source_ids)
    return record
