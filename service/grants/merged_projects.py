"""The ids of projects that were merged into others. Machines go on using them, so each stays a name for its heir."""

from collections.abc import Iterable

from service.catalog import Db
from service.foundation.errors import ForbiddenScope
from service.grants.grant import Grant

# What was merged for everybody comes last, and so overrides what a principal had merged for itself.
_MERGED = """
SELECT old_id, new_id FROM merged_projects WHERE corpus = %(corpus)s AND principal IN ('', %(principal)s)
ORDER BY principal DESC
"""
_RECORD = """
INSERT INTO merged_projects VALUES (%(corpus)s, %(principal)s, %(old_id)s, %(new_id)s)
ON CONFLICT (corpus, old_id, principal) DO UPDATE SET new_id = excluded.new_id
"""
# These would lead in a circle, or away from where everybody else's now lead.
_OVERRULE = """
DELETE FROM merged_projects WHERE corpus = %(corpus)s AND principal <> '' AND old_id IN (%(old_id)s, %(new_id)s)
"""


def merged_projects(db: Db, corpus: str, principal: str) -> dict[str, str]:
    """Each old id, and the one that it now stands for."""
    steps = {row["old_id"]: row["new_id"] for row in db.rows(_MERGED, corpus=corpus, principal=principal)}
    heirs = dict(steps)
    for old_id in steps:
        for _ in steps:  # A project that took in another may have been merged in its turn.
            if heirs[old_id] not in steps:
                break
            heirs[old_id] = steps[heirs[old_id]]
    return heirs


def allowed_projects(db: Db, grant: Grant, projects: Iterable[str], field: str) -> list[str]:
    """The present ids of the projects that a request names. Those are what the grant has to allow."""
    if not (named := list(projects)):
        return []
    heirs = merged_projects(db, grant.corpus, grant.principal)
    for project in named:
        if not grant.allows(heir := heirs.get(project, project)):
            grant.require_projects([project], field)
            raise ForbiddenScope(f"The project {project!r} was merged into {heir!r}, which the token must name.")
    return list(dict.fromkeys(heirs.get(project, project) for project in named))


def record_merge(db: Db, corpus: str, principal: str, old_id: str, new_id: str) -> None:
    """An empty `principal` stands for everybody."""
    merge = {"corpus": corpus, "principal": principal, "old_id": old_id, "new_id": new_id}
    if not principal:
        db.execute(_OVERRULE, **merge)
    db.execute(_RECORD, **merge)
