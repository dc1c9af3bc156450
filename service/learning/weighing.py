"""Weighs again the matters on which a shelf's sessions have had something new to say, or have stopped saying it.

The lessons of shared sessions are their project's. A private session counts only towards its owner's lessons, together
with the shared ones, and only on matters where the project has none or the owner has adopted their own.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from service.catalog import Db, Row
from service.catalog.parameters import array
from service.foundation.content import Json
from service.grants.end_users import user_hash_of
from service.grants.shelves import find_shelf
from service.index.generations import ensure_generation
from service.jobs.ledger import is_running, take_over_jobs
from service.jobs.queues import Kind
from service.jobs.runner import Run, Wait
from service.learning import keeping
from service.learning.commands import weigh_command
from service.learning.lesson import Lesson
from service.learning.pitfalls import commands_concerned, weigh_pitfall
from service.learning.rules import related_matters, weigh_rule
from service.learning.witnesses import Witness, latest_rules, witnesses_of
from service.noticing.sightings import Seen

JOBS_AT_ONCE = 100

_SHELF = "SELECT projects, owner FROM shelves WHERE id = %(id)s"
_PRIVATE_OWNERS = """
SELECT DISTINCT owner FROM shelves shelf WHERE corpus = %(corpus)s AND projects = %(projects)s::text[] AND owner <> ''
    AND (EXISTS (SELECT FROM sightings WHERE shelf_id = shelf.id AND matter = ANY(%(matters)s::int8[]))
         OR EXISTS (SELECT FROM memories WHERE shelf_id = shelf.id AND matter IS NOT NULL))
ORDER BY owner
"""
# Most sightings only say that some everyday command worked, which matters only to a pitfall about that command.
_NOTABLE = """
SELECT wanted FROM unnest(%(matters)s::int8[]) wanted WHERE (
    SELECT bool_or(latest.details <> '{}') FROM unnest(%(shelf_ids)s::int[]) shelf, LATERAL (
        SELECT details FROM sightings WHERE (shelf_id, matter) = (shelf, wanted) ORDER BY at DESC LIMIT 1
    ) latest
)
"""


@dataclass(frozen=True)
class Learner:
    corpus: str
    projects: list[str]
    owner: str  # empty for the whole project

    def may_count(self, witness: Witness) -> bool:
        """A fact about one person is no lesson for a project, nor for anyone else in it."""
        return "is_personal" not in witness.details or not self.projects or witness.evidence.owner == self.owner


def learn(run: Run) -> Json:
    """With learning off, lessons still go when their sessions do."""
    wait_for_merges(run)
    shelf_id, requests = run.payload["shelf_id"], [run.payload]
    # An import or a rebuild asks for a job after each session, and one can do for them all.
    if run.job["attempts"] == 1:
        requests += take_over_jobs(run.db, run.corpus, Kind.LEARN, {"shelf_id": shelf_id}, limit=JOBS_AT_ONCE)
    matters = {matter for request in requests for matter in request["matters"]}
    may_add, withdrawn = run.runtime.settings.learn, any(request["withdrawn"] for request in requests)
    if may_add or withdrawn:
        ensure_generation(run.db, run.runtime.settings, run.corpus)
        weigh_again(run.db, run.corpus, shelf_id, matters, withdrawn=withdrawn, may_add=may_add)
    return {}


def wait_for_merges(run: Run) -> None:
    # Midway through a merge, a lesson and its sessions are in different projects. It would be deleted for want of
    # them, and then learned anew without what people had done to it, such as pinning it.
    if is_running(run.db, run.corpus, Kind.MERGE_PROJECT):
        raise Wait("A project is being merged.", 2)


def weigh_again(
    db: Db, corpus: str, shelf_id: int, matters: Collection[int], *, withdrawn: bool, may_add: bool
) -> Counter[str]:
    """Return the receipt of what was deleted."""
    shelf, receipt = db.one(_SHELF, id=shelf_id), Counter[str]()
    # No scope is seen by exactly those who see a session of several projects.
    if len(shelf["projects"]) > 1:
        return receipt
    lock_lessons(db, corpus, **shelf)
    others = db.column(_PRIVATE_OWNERS, corpus=corpus, matters=array(matters), **shelf) if not shelf["owner"] else []
    for owner in [shelf["owner"], *(other for other in others if not user_hash_of(other))]:
        learner = Learner(corpus, shelf["projects"], owner)
        known = keeping.known_lessons(db, corpus, learner.projects, owner)
        lessons = _weigh(db, learner, known, matters, withdrawn=withdrawn)
        receipt += keeping.keep(db, corpus, learner.projects, owner, lessons, known, may_add=may_add)
    return receipt


def lock_lessons(db: Db, corpus: str, projects: list[str], owner: str) -> None:
    """A project's lessons and its people's private ones bear on each other, so they share a lock."""
    db.lock(f"lessons of {corpus} {projects or owner}")


def _weigh(
    db: Db, learner: Learner, known: Sequence[Row], touched: Collection[int], *, withdrawn: bool
) -> dict[int, Lesson | None]:
    own, shared = (find_shelf(db, learner.corpus, "sessions", learner.projects, each) for each in (learner.owner, ""))
    # An application's end user may not read the project's sessions, and so learns nothing from them.
    shelf_ids = list(filter(None, {own} if user_hash_of(learner.owner) else {own, shared}))
    adopted, postponed = keeping.adopted(known, learner.owner), keeping.being_shared(db, known, learner.owner)
    matters = set(db.column(_NOTABLE, shelf_ids=array(shelf_ids), matters=array(touched)))
    matters |= {each["matter"] for each in known if {each["matter"], each["lesson"].get("command")} & set(touched)}
    seen = witnesses_of(db, shelf_ids, matters)

    said = [witnesses[0] for witnesses in seen.values() if witnesses[0].kind is Seen.RULE]
    latest = latest_rules(db, shelf_ids) if said or withdrawn else []
    related = related_matters(said, latest)
    if withdrawn:  # there is no telling any more which rules the withdrawn ones were like
        related |= {each.matter for each in latest} | {each["matter"] for each in known if each["kind"] == "rule"}
    # Weighing a related rule takes in turn those that are related to it.
    around = set() if withdrawn else related_matters([each for each in latest if each.matter in related], latest)
    seen |= witnesses_of(db, shelf_ids, (related | around) - matters)
    seen = {matter: list(filter(learner.may_count, witnesses)) for matter, witnesses in seen.items()}
    matters |= related
    rules = [each for witnesses in seen.values() for each in witnesses if each.kind is Seen.RULE]
    rules.sort(key=lambda each: each.at, reverse=True)

    commands = {command for witnesses in seen.values() for command in commands_concerned(witnesses)}
    uses = witnesses_of(db, shelf_ids, commands - matters) | seen
    barred = keeping.barred(db, learner.corpus, learner.projects, learner.owner, matters - adopted)
    lessons = {}
    for matter in matters - postponed:
        witnesses = [
            each for each in seen.get(matter, ()) if not {(matter, each.evidence.owner), (matter, "")} & barred
        ]
        lesson = _lesson_from(witnesses, uses, rules)
        is_theirs = lesson and (matter in adopted or any(each.shelf_id == own for each in lesson.witnesses))
        lessons[matter] = lesson if is_theirs else None
    return lessons


def _lesson_from(
    witnesses: Sequence[Witness], uses: Mapping[int, Sequence[Witness]], rules: Sequence[Witness]
) -> Lesson | None:
    return weigh_command(witnesses) or weigh_pitfall(witnesses, uses) or weigh_rule(witnesses, rules)
