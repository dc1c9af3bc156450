"""Everything out, and in again. `backstory export --sessions` and `backstory import` are built on these."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from backstory.client.answers import Json
from backstory.client.connection import Connection
from backstory.client.routes import job_route, paged_route, route
from backstory.client.steps import JobRequest, Pages, Steps


class Transfer(Connection):
    @paged_route
    def exported_sessions(self) -> Pages[Json]:
        """Yield every session with its editions and working memory. `records` reads the editions."""
        return self._exported("sessions")

    @paged_route
    def exported_memories(self) -> Pages[Json]:
        """Yield every stated memory, of any status, oldest first."""
        return self._exported("memories")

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
