"""Everything out, and in again. `backstory export --sessions` and `backstory import` are built on these."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from backstory.client.answers import Json
from backstory.client.connection import Connection, JobRequest, job_route


class Transfer(Connection):
    def exported_sessions(self) -> Iterator[Json]:
        """Yield every session with its editions and working memory. `records` reads the editions."""
        return self._exported("sessions")

    def exported_memories(self) -> Iterator[Json]:
        """Yield every stated memory, of any status, oldest first."""
        return self._exported("memories")

    def restore_session(self, session: Mapping[str, Any]) -> Json:
        """Give an exported session its projects, audience and working memory, before its records go to `ingest`."""
        names = ("session_uid", "project_ids", "visibility", "started_at", "working_memories")
        return cast(Json, self._post("/v2/restore/session", **{name: session.get(name) for name in names}))

    @job_route
    def restore_memories(self, memories: Sequence[Mapping[str, Any]]) -> JobRequest[Json]:
        """Store those of up to 200 exported memories that are missing. The result says how many were `added`."""
        return JobRequest("POST", "/v2/restore/memories", {"memories": memories})

    def _exported(self, things: str) -> Iterator[Json]:
        page: Json = {"next_cursor": None}
        while True:
            page = self._get(f"/v2/export/{things}", cursor=page["next_cursor"])
            yield from page[things]
            if not page["next_cursor"]:
                return
