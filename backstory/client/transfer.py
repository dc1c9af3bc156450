"""Everything out, and in again. `backstory export --sessions` and `backstory import` are built on these."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

from backstory.client.answers import Json
from backstory.client.connection import Connection, field_of
from backstory.client.routes import job_route, paged_route, route
from backstory.client.steps import JobRequest, Pages, Steps
from backstory.common.headers import USER_HASH_HEADER


class Transfer(Connection):
    @paged_route
    def exported_sessions(self) -> Pages[Json]:
        """Yield every session with its editions and working memory. `records` reads the editions."""
        return self._exported("sessions")

    @paged_route
    def exported_memories(self) -> Pages[Json]:
        """Yield every stated memory and each lesson that a person has judged or promoted, oldest first."""
        return self._exported("memories")

    @route
    def exported_decisions(self) -> Steps[dict[str, list[Json]]]:
        """By kind: deleted lessons, erased sessions, merged projects, choices to share, and promotions."""
        return self._get("/v2/export/decisions")

    @route
    def exported_users(self) -> Steps[list[str]]:
        """The hashes of the token's end users. It needs the roles `delegate` and `admin`."""
        return field_of(self._get("/v2/export/users"), "user_hashes")

    def for_exported_user(self, user_hash: str) -> Self:
        """A client that can export and restore this end user's things, and do nothing else."""
        return self._acting_as(USER_HASH_HEADER, user_hash)

    @route
    def restore_decisions(self, decisions: Mapping[str, Sequence[Mapping[str, Any]]]) -> Steps[Json]:
        """Record those that are missing, of up to 200 of each kind. The answer says how many were `added`."""
        return self._post("/v2/restore/decisions", **decisions)

    @route
    def restore_session(self, session: Mapping[str, Any]) -> Steps[Json]:
        """Give an exported session its projects, audience and working memory, before its records go to `ingest`."""
        names = ("session_uid", "project_ids", "visibility", "started_at", "working_memories")
        return self._post("/v2/restore/session", **{name: session.get(name) for name in names})

    @job_route
    def restore_memories(self, memories: Sequence[Mapping[str, Any]]) -> JobRequest[Json]:
        """Store those of up to 200 exported memories that are missing. The result says how many were `added`."""
        return JobRequest("POST", "/v2/restore/memories", {"memories": memories})

    def _exported(self, things: str) -> Pages[Json]:
        return Pages(partial(self._get, f"/v2/export/{things}"), things)
