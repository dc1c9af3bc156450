"""Merges one project into another.

From the moment that it is accepted, the old id stands for the new. The job then moves what is stored. Every step can
be repeated, so a job that is killed goes on where it was, and a later one can gather what came late.
"""

from collections import Counter

from service.catalog import Db
from service.digests.following import catch_up
from service.foundation.content import Json
from service.foundation.errors import ForbiddenScope, InvalidRequest, NotFound
from service.grants import Grant, Role
from service.grants.merged_projects import allowed_projects, merged_projects, record_merge
from service.grants.shelves import ensure_shelf
from service.jobs.ledger import Work, enqueue
from service.jobs.queues import Kind
from service.jobs.runner import Run
from service.maintenance.merging import move_runs
from service.memories import merging as memories
from service.memories.proposals import move_promotions
from service.memories.scopes import lock_every_scope
from service.projects.listing import list_projects
from service.runtime import Runtime
from service.sessions import merging as sessions
from service.sessions.sharing import move_sharing_choices

SESSIONS_AT_ONCE = 100

# A write that was accepted before the merge may be stored after it. A principal's own merge has no claim on others'.
_WITH_STRAGGLERS = """
SELECT DISTINCT merged.* FROM merged_projects merged
JOIN shelves shelf ON shelf.corpus = merged.corpus AND merged.old_id = ANY(shelf.projects)
WHERE EXISTS (SELECT FROM sessions WHERE shelf_id = shelf.id AND erased_at IS NULL AND merged.principal IN ('', owner))
    OR EXISTS (SELECT FROM working_memories
               WHERE scope_id = shelf.id AND invalidated_at IS NULL AND merged.principal IN ('', owner))
    OR (shelf.live_memories > 0 AND (merged.principal = '' OR NOT EXISTS (
        SELECT FROM memories LEFT JOIN supports ON memory_id = memories.id
        WHERE shelf_id = shelf.id AND (author <> merged.principal OR stated_by <> merged.principal))))
"""


def accept_merge(db: Db, grant: Grant, project_id: str, into: str) -> Work:
    """An admin merges for everybody. Anyone else can merge a project in which only they have shared anything."""
    db.lock(f"merges of {grant.corpus}")
    grant.require_projects([project_id], "project_id")
    (new_id,) = allowed_projects(db, grant, [into], "into")
    principal = "" if Role.ADMIN in grant.roles else grant.principal
    heir = merged_projects(db, grant.corpus, principal).get(project_id)
    if project_id == new_id:
        raise InvalidRequest("into: the two are one project already.")
    if heir and heir != new_id:
        raise InvalidRequest("project_id: it has been merged into another project already.")
    if not heir and not any(each["project_id"] == project_id for each in list_projects(db, grant)["projects"]):
        raise NotFound("The project has no sessions or memories that this token can see.")
    if principal and (sessions.has_others(db, grant, project_id) or memories.has_others(db, grant, project_id)):
        raise ForbiddenScope("Others have written to this project, so the token needs the admin role to merge it.")
    record_merge(db, grant.corpus, principal, project_id, new_id)
    move_sharing_choices(db, grant.corpus, principal, project_id, new_id)
    return Work(Kind.MERGE_PROJECT, {"old_id": project_id, "principal": principal})


def merge_project(run: Run) -> Json:
    """Its receipt counts only what its caller can see."""
    db, corpus, old_id, principal = run.db, run.corpus, run.payload["old_id"], run.payload["principal"]
    receipt = Counter({"sessions": 0, "memories": 0, **(run.progress or {})})
    if not (new_id := merged_projects(db, corpus, principal).get(old_id)):  # An admin's merge has overruled it.
        return {"project_id": old_id, **receipt}
    viewer = run.grant if run.job["granted"] else None
    while ids := sessions.ids_in(db, corpus, principal, old_id, SESSIONS_AT_ONCE):
        receipt["sessions"] += sessions.move_sessions(db, ids, old_id, new_id, viewer)
        run.checkpoint(dict(receipt))
        # Learning waits for this job, and must then find the lessons' witnesses in the new project.
        for session_id in ids:
            catch_up(db, session_id)
            run.checkpoint(dict(receipt))
    lock_every_scope(db, corpus)
    for shelf in memories.shelves_of(db, corpus, principal, old_id):
        shelves = shelf["id"], ensure_shelf(db, corpus, "memories", [new_id], shelf["owner"])
        memories.move_flushes(db, *shelves, principal)
        if not (principal and memories.has_other_authors(db, shelf["id"], principal)):
            moved = memories.move_memories(db, corpus, *shelves)
            receipt["memories"] += moved if viewer and shelf["owner"] in ("", viewer.principal) else 0
            move_promotions(db, *shelves)
            move_runs(db, *shelves)
    return {"project_id": new_id, **receipt}


def gather_stragglers(runtime: Runtime) -> None:
    with runtime.catalog.writing() as db:
        for merge in db.rows(_WITH_STRAGGLERS):
            payload = {"old_id": merge["old_id"], "principal": merge["principal"]}
            key = ascii([merge["corpus"], payload])
            enqueue(db, merge["corpus"], Work(Kind.MERGE_PROJECT, payload, awaited=False, coalescing_key=key))
