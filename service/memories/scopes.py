"""A scope names a shelf of memories: `project:<id>`, `user` or `org`."""

from collections.abc import Sequence

from service.catalog import Db, Row
from service.foundation.errors import ForbiddenScope, InvalidRequest
from service.grants import Grant, Role
from service.grants.grant import VISIBLE
from service.grants.merged_projects import allowed_projects
from service.grants.shelves import ensure_shelf, find_shelf

USER, ORG = "user", "org"
PROJECT = "project:"

# Whether the row `shelf` is one person's within a project.
IS_PRIVATE = "(shelf.owner <> '' AND shelf.projects <> '{}')"

_SHELVES = f"""
SELECT id, projects, owner, passages, terms, live_memories FROM shelves shelf
WHERE holds = 'memories' AND {VISIBLE}
    AND (%(project)s::text IS NULL OR shelf.projects IN ('{{}}', ARRAY[%(project)s::text]))
"""


def readable_sql(memory: str = "memories") -> str:
    """A condition on a memory of a visible shelf, with `Grant.params`.

    A project's lessons quote its sessions, which an end user may not read, so they get only their own.
    """
    is_theirs = f"(SELECT owner FROM shelves its WHERE its.id = {memory}.shelf_id) <> ''"
    return f"({memory}.matter IS NULL OR %(namespace)s = '' OR {is_theirs})"


def scope_sql(shelf: str = "shelf") -> str:
    """The scope of a row of `shelves`, as an SQL expression."""
    return f"coalesce('{PROJECT}' || {shelf}.projects[1], CASE {shelf}.owner WHEN '' THEN '{ORG}' ELSE '{USER}' END)"


def width(scope: str) -> int:
    return {USER: 1, ORG: 2}.get(scope, 0)


def require_wider(to_scope: str, from_scope: str) -> None:
    if width(to_scope) <= width(from_scope):
        raise InvalidRequest("to_scope: must be wider than from_scope; the order is project, user, org.")


def find_scope(db: Db, grant: Grant, scope: str, field: str = "scope") -> int | None:
    """The scope's shelf, or None if nothing was ever stored there."""
    return find_shelf(db, grant.corpus, "memories", *_place_to_write(db, grant, scope, field))


def shelves_of_scope(db: Db, grant: Grant, scope: str, field: str = "scope") -> list[int]:
    """A project's scope also shows the caller their private memories there."""
    projects, owner = _place(db, grant, scope, field)
    owners = [owner, grant.principal] if projects else [owner]
    return list(filter(None, (find_shelf(db, grant.corpus, "memories", projects, each) for each in owners)))


def ensure_scope(db: Db, grant: Grant, scope: str, field: str = "scope", *, private: bool = False) -> int:
    """With `private`, a project's scope gives the shelf there that only the caller sees."""
    projects, owner = _place_to_write(db, grant, scope, field)
    return ensure_shelf(db, grant.corpus, "memories", projects, grant.principal if private and projects else owner)


def memory_shelves(db: Db, grant: Grant, project_id: str | None) -> list[Row]:
    """The user's, the organisation's and that project's; with no project, every one in the grant."""
    if project_id:
        (project_id,) = allowed_projects(db, grant, [project_id], "project_id")
    return db.rows(_SHELVES, project=project_id, **grant.params)


def require_change_allowed(grant: Grant, scope: str) -> None:
    if scope == ORG:
        grant.require(Role.APPROVE, "change the organisation's memories")
    else:
        grant.require(Role.WRITE, "change memories")


def require_changeable(grant: Grant, memory: Row) -> None:
    if grant.is_end_user and memory["shelf_owner"] != grant.principal:
        raise ForbiddenScope("An end user can change only their own memories.")
    require_change_allowed(grant, memory["scope"])


def lock_scope(db: Db, corpus: str, shelf_id: int) -> None:
    """Every change to a scope's memories holds this, so that looking for a duplicate and storing are one step."""
    db.lock(f"memories of {corpus}", shared=True)
    db.lock(f"memories on {shelf_id}")


def lock_every_scope(db: Db, corpus: str) -> None:
    """For deletion, which follows copies from one scope to the next."""
    db.lock(f"memories of {corpus}")


def _place_to_write(db: Db, grant: Grant, scope: str, field: str) -> tuple[Sequence[str], str]:
    """What an end user states in a project is theirs alone, or the next one would read it."""
    projects, owner = _place(db, grant, scope, field)
    return projects, grant.principal if projects and grant.is_end_user else owner


def _place(db: Db, grant: Grant, scope: str, field: str) -> tuple[Sequence[str], str]:
    projects = [scope.removeprefix(PROJECT)] if scope.startswith(PROJECT) else []
    return allowed_projects(db, grant, projects, field), grant.principal if scope == USER else ""
