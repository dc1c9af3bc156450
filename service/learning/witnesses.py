"""The sightings that may count for a lesson, and which of them are independent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from service.catalog import Db, Row
from service.catalog.parameters import array
from service.foundation.content import Json
from service.memories.lessons import Evidence
from service.noticing.sightings import Seen

# Only the latest are read, so that learning costs the same however long a project's history grows.
MOST_WITNESSES = 30
LATEST_RULES = 300

# A subagent is the same witness as its parent, so it has its parent's marks too.
_ON_MATTERS = f"""
SELECT seen.*, session.owner, (SELECT edition FROM sources WHERE id = digest.source_id),
       digest.marks || session.id || seen.mark || ARRAY(
           SELECT unnest(parent.id || coalesce((SELECT marks FROM digests WHERE session_id = parent.id), '{{}}'))
           FROM sessions parent
           WHERE (parent.corpus, parent.uid, parent.owner) = (session.corpus, session.parent_uid, session.owner)
       ) AS marks
FROM unnest(%(shelf_ids)s::int[]) shelf, unnest(%(matters)s::int8[]) wanted,
LATERAL (
    SELECT * FROM sightings WHERE (shelf_id, matter) = (shelf, wanted) ORDER BY at DESC LIMIT {MOST_WITNESSES}
) seen,
LATERAL (
    SELECT * FROM sessions WHERE id = seen.session_id AND shelf_id = seen.shelf_id AND erased_at IS NULL LIMIT 1
) session,
LATERAL (SELECT source_id, marks FROM digests WHERE session_id = seen.session_id LIMIT 1) digest
ORDER BY seen.at DESC, seen.session_id
"""
_RULES = f"""
SELECT DISTINCT ON (matter) found.* FROM unnest(%(shelf_ids)s::int[]) shelf, LATERAL (
    SELECT matter, details FROM sightings WHERE shelf_id = shelf AND kind = 'rule' ORDER BY at DESC LIMIT {LATEST_RULES}
) found
"""


@dataclass(frozen=True)
class Wording:
    """A sighting without its session, which is much cheaper to read, and enough to tell what a rule is like."""

    matter: int
    details: Json

    @cached_property
    def terms(self) -> frozenset[int]:
        return frozenset(self.details["terms"])


@dataclass(frozen=True)
class Witness(Wording):
    kind: Seen
    shelf_id: int
    at: datetime
    marks: frozenset[int]  # two witnesses that share one are not independent
    evidence: Evidence

    @classmethod
    def of(cls, row: Row) -> "Witness":
        evidence = Evidence(*(row[name] for name in Evidence._fields))
        marks = frozenset(filter(None, row["marks"]))
        return cls(row["matter"], row["details"], Seen(row["kind"]), row["shelf_id"], row["at"], marks, evidence)


def witnesses_of(db: Db, shelf_ids: Sequence[int], matters: Collection[int]) -> dict[int, list[Witness]]:
    """By matter, the latest first."""
    found = defaultdict(list)
    for row in db.rows(_ON_MATTERS, shelf_ids=array(shelf_ids), matters=array(matters)) if matters else ():
        found[row["matter"]].append(Witness.of(row))
    return found


def latest_rules(db: Db, shelf_ids: Sequence[int]) -> list[Wording]:
    return [Wording(**row) for row in db.rows(_RULES, shelf_ids=array(shelf_ids))]


def independent(witnesses: Iterable[Witness], kind: Seen) -> list[Witness]:
    """One for each session together with its forks, resumed copies and subagents: one with a remedy, if any has."""
    of_kind = [witness for witness in witnesses if witness.kind is kind]
    kept: list[Witness] = []
    seen: set[int] = set()
    for witness in sorted(of_kind, key=lambda each: not each.details.get("remedy")):
        if seen.isdisjoint(witness.marks):
            kept.append(witness)
        seen |= witness.marks
    return sorted(kept, key=lambda each: each.at, reverse=True)[:MOST_WITNESSES]
