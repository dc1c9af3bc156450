"""What people have decided, and no session or memory shows. Without it, a new server would undo their decisions."""

from collections.abc import Sequence

from service.catalog import Db
from service.foundation.content import Json
from service.grants import Grant, Role
from service.grants.merged_projects import allowed_projects, merged_projects, record_merge
from service.jobs.ledger import enqueue
from service.memories.lessons import bar_lessons
from service.memories.scopes import ensure_scope, lock_every_scope, require_change_allowed
from service.projects.listing import list_projects
from service.sessions.access import claim_session, session_shelves
from service.sessions.forgetting import accept_erasure
from service.sessions.sharing import choose_unless_chosen, move_sharing_choices, sharing_choices
from service.sessions.standings import named_sessions
from service.transfer.memories import exported_shelves
from service.transfer.promotions import export_promotions, restore_promotions

_UNLEARNED = """
SELECT shelf_id, matter::text FROM unlearned WHERE shelf_id = ANY(%(shelf_ids)s::int[]) ORDER BY shelf_id, matter
"""
# Their transcripts may still be on the owner's disk. An end user has none, and their sessions' ids are gone.
_ERASED = """
SELECT uid AS session_uid FROM sessions WHERE corpus = %(corpus)s AND owner = %(principal)s AND namespace = ''
    AND erased_at IS NOT NULL AND shelf_id = ANY(%(shelf_ids)s::int[]) ORDER BY id
"""
_HAS_A_SHELF = "SELECT 1 FROM shelves WHERE corpus = %(corpus)s AND %(project)s = ANY(projects) LIMIT 1"


def export_decisions(db: Db, grant: Grant) -> Json:
    places = exported_shelves(db, grant)
    unlearned = db.rows(_UNLEARNED, shelf_ids=list(places))
    own = {"unlearned": [{**places[each["shelf_id"]], "matter": each["matter"]} for each in unlearned]}
    if grant.is_end_user:  # They can decide nothing else.
        return own
    shelf_ids = [shelf["id"] for shelf in session_shelves(db, grant, None)]
    heirs = merged_projects(db, grant.corpus, grant.principal)
    return {
        **own,
        "erased_sessions": db.rows(_ERASED, shelf_ids=shelf_ids, **grant.params),
        "merged_projects": [{"project_id": old, "into": new} for old, new in heirs.items() if grant.allows(new)],
        "sharing": [{"project_id": name, "visibility": each} for name, each in sharing_choices(db, grant).items()],
        "promotions": export_promotions(db, grant, places),
    }


def restore_decisions(db: Db, grant: Grant, **decisions: Sequence[Json]) -> Json:
    """What has been decided here stays as it is."""
    if grant.is_end_user:
        decisions = {"unlearned": decisions.get("unlearned", ())}
    return {"added": sum(restore(db, grant, decisions[kind]) for kind, restore in _RESTORERS if decisions.get(kind))}


def _restore_erasures(db: Db, grant: Grant, sessions: Sequence[Json]) -> int:
    """An import erases nothing, so only an id that is free gets a tombstone."""
    uids = sorted({session["session_uid"] for session in sessions})
    known, added = named_sessions(db, grant, uids), 0
    for uid in (uid for uid in uids if uid not in known):
        if not claim_session(db, grant, uid, [])["events"]:  # A hook may have sent it just now.
            enqueue(db, grant.corpus, accept_erasure(db, grant, uid))
            added += 1
    return added


def _restore_merges(db: Db, grant: Grant, merges: Sequence[Json]) -> int:
    """Machines go on using the old id. If it is in use here, joining the two is left to `projects merge`."""
    db.lock(f"merges of {grant.corpus}")
    in_use, added = {each["project_id"] for each in list_projects(db, grant)["projects"]}, 0
    for merge in merges:
        old_id, (new_id,) = merge["project_id"], allowed_projects(db, grant, [merge["into"]], "into")
        if old_id not in {new_id, *in_use, *merged_projects(db, grant.corpus, grant.principal)}:
            # Others may use the old id in private, which the listing doesn't show.
            is_unused = not db.value(_HAS_A_SHELF, corpus=grant.corpus, project=old_id)
            principal = "" if Role.ADMIN in grant.roles and grant.allows(old_id) and is_unused else grant.principal
            record_merge(db, grant.corpus, principal, old_id, new_id)
            move_sharing_choices(db, grant.corpus, principal, old_id, new_id)
            added += 1
    return added


def _restore_sharing(db: Db, grant: Grant, choices: Sequence[Json]) -> int:
    return sum(choose_unless_chosen(db, grant, **choice) for choice in choices)


def _restore_unlearned(db: Db, grant: Grant, lessons: Sequence[Json]) -> int:
    places = sorted({(lesson["scope"], lesson["private"]) for lesson in lessons})
    for scope, _ in places:
        require_change_allowed(grant, scope)
    shelves = {(scope, private): ensure_scope(db, grant, scope, private=private) for scope, private in places}
    lock_every_scope(db, grant.corpus)
    deleted = [(shelves[each["scope"], each["private"]], int(each["matter"])) for each in lessons]
    return bar_lessons(db, grant.corpus, deleted, by=grant.principal)


_RESTORERS = (
    ("erased_sessions", _restore_erasures),
    ("merged_projects", _restore_merges),
    ("sharing", _restore_sharing),
    ("unlearned", _restore_unlearned),
    ("promotions", restore_promotions),
)
