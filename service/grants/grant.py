"""A grant, and the visibility rule."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

from service.catalog.parameters import text_array
from service.foundation.errors import ForbiddenScope
from service.grants.end_users import end_user_principal, hashed, namespace_of, user_hash_of

EVERY_PROJECT = "*"

IN_GRANTED_PROJECTS = "('*' = ANY(%(granted)s::text[]) OR shelf.projects <@ %(granted)s::text[])"
# The visibility rule, as a condition on a row of `shelves` named `shelf`; its parameters are `Grant.params`.
# Everything stored lies on a shelf, so every read goes through here. An end user sees no session but their own.
VISIBLE = f"""(shelf.corpus = %(corpus)s AND shelf.owner IN (%(principal)s, '')
    AND (%(namespace)s = '' OR shelf.owner <> '' OR shelf.holds = 'memories')
    AND {IN_GRANTED_PROJECTS})"""


class Role(StrEnum):
    READ = "read"
    WRITE = "write"
    APPROVE = "approve"
    ADMIN = "admin"
    DELEGATE = "delegate"


@dataclass(frozen=True)
class Grant:
    principal: str
    corpus: str
    projects: tuple[str, ...]
    roles: frozenset[Role] = frozenset({Role.READ, Role.WRITE})

    @property
    def params(self) -> dict[str, Any]:
        caller = {"corpus": self.corpus, "principal": self.principal, "namespace": namespace_of(self.principal)}
        return {**caller, "granted": self._projects_literal}

    @cached_property
    def _projects_literal(self) -> str:
        return text_array(self.projects)

    @property
    def is_end_user(self) -> bool:
        return user_hash_of(self.principal) is not None

    def for_user(self, user_id: str) -> Self:
        return self.for_hashed_user(hashed(user_id))

    def for_hashed_user(self, user_hash: str) -> Self:
        self.require(Role.DELEGATE, "act for an end user")
        principal = end_user_principal(self.principal, user_hash)
        return replace(self, principal=principal, roles=self.roles & {Role.READ, Role.WRITE})

    def allows(self, project: str) -> bool:
        return EVERY_PROJECT in self.projects or project in self.projects

    def require(self, role: Role, to: str = "do this") -> None:
        if role not in self.roles:
            raise ForbiddenScope(f"The token needs the {role} role to {to}.")

    def require_projects(self, projects: Iterable[str], field: str) -> None:
        for project in projects:
            if not self.allows(project):
                raise ForbiddenScope(f"The project {project!r}, in {field}, is outside the token's grant.")

    def to_json(self) -> dict[str, Any]:
        roles = [role.value for role in Role if role in self.roles]
        return {"principal": self.principal, "corpus": self.corpus, "projects": list(self.projects), "roles": roles}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        return cls(entry["principal"], entry["corpus"], tuple(entry["projects"]), frozenset(map(Role, entry["roles"])))
