"""Flushes, memories and the brief. A scope is `project:<id>`, `user` or `org`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Unpack

from backstory.client.answers import (
    Brief,
    BriefOptions,
    Episode,
    EpisodeDetails,
    ExportConfig,
    Flushed,
    LinkedMemory,
    Memory,
    MemoryStatus,
    Recalled,
    Receipt,
    Remembered,
    Visibility,
)
from backstory.client.connection import Connection, segment
from backstory.client.routes import job_route, paged_route, route
from backstory.client.steps import JobRequest, Pages, Steps
from backstory.machine.time_zone import with_time_zone

MEMORIES_A_PAGE = 500


class Memories(Connection):
    @job_route
    def flush(
        self,
        session_id: str,
        project_id: str,
        *,
        working_memory: Mapping[str, Any] | None = None,
        episodes: Sequence[Episode] | None = None,
        timestamp: datetime | str | None = None,
        derive: bool | None = None,
        export_config: ExportConfig | None = None,
        visibility: Visibility | None = None,
    ) -> JobRequest[Flushed]:
        """Save where a session left off, and what it learned. `visibility` is for a session that is new."""
        session = {"session_id": session_id, "project_id": project_id, "timestamp": timestamp, "visibility": visibility}
        state = {"working_memory": working_memory, "derive": derive, "episodes": episodes}
        return JobRequest("POST", "/v2/sessions/flush", {**session, **state, "export_config": export_config})

    @job_route
    def remember(
        self,
        content: str,
        scope: str,
        *,
        session_id: str | None = None,
        supersedes: str | None = None,
        private: bool | None = None,
        private_in_a_team: bool | None = None,
        **details: Unpack[EpisodeDetails],
    ) -> JobRequest[Remembered]:
        """Store one memory. If the scope has it already, that one's uid is returned."""
        links = {"session_id": session_id, "supersedes": supersedes}
        privacy = {"private": private, "private_in_a_team": private_in_a_team}
        return JobRequest("POST", "/v2/memories", {"content": content, "scope": scope, **links, **privacy, **details})

    @job_route
    def correct(
        self, uid: str, content: str, *, private: bool = False, **details: Unpack[EpisodeDetails]
    ) -> Steps[JobRequest[Remembered]]:
        """Supersede a memory with a new one, which keeps the old one's details unless others are given.

        With `private`, it is refused if anybody else sees that memory.
        """
        old = yield from Memories.memory(self, uid)
        correction = {"content": content, "scope": old["scope"], "supersedes": uid, "private": private or None}
        return JobRequest("POST", "/v2/memories", {**details, **correction})

    @paged_route
    def memories(
        self, scope: str | None = None, *, status: str | None = None, limit: int | None = None
    ) -> Pages[Memory]:
        """Yield live memories, newest first. `status` asks for others: `all`, or some joined by commas."""
        fetch = partial(self._get, "/v2/memories", scope=scope, status=status)
        return Pages(fetch, "memories", page_size=MEMORIES_A_PAGE, limit=limit)

    @route
    def memory(self, uid: str) -> Steps[LinkedMemory]:
        return self._get(f"/v2/memories/{segment(uid)}")

    @route
    def recall(
        self, query: str, project_id: str | None = None, *, status: str | None = None, limit: int | None = None
    ) -> Steps[Recalled]:
        """Search the user's, the organisation's and one project's memories; with no project, all in the grant."""
        return self._post("/v2/memories/search", query=query, project_id=project_id, status=status, limit=limit)

    @job_route
    def update_memory(
        self, uid: str, *, pinned: bool | None = None, status: MemoryStatus | None = None
    ) -> JobRequest[LinkedMemory]:
        """Pin or unpin a memory, retire it or put it back. Putting a corrected one back undoes the correction."""
        return JobRequest("PATCH", f"/v2/memories/{segment(uid)}", {"pinned": pinned, "status": status})

    @job_route
    def delete_memory(self, uid: str) -> JobRequest[Receipt]:
        """Delete a memory for good, with its copies and abstractions."""
        return JobRequest("DELETE", f"/v2/memories/{segment(uid)}")

    @route
    def brief(self, /, project_id: str, **options: Unpack[BriefOptions]) -> Steps[Brief]:
        """What an agent should know as a session starts in this project."""
        return self._post("/v2/brief", project_id=project_id, **with_time_zone(options))

    @route
    def hint(self, project_id: str, command: str, output: str) -> Steps[str]:
        """The known pitfall that a failed command has run into, as one line, or else an empty string."""
        answer = yield from self._post("/v2/hints", project_id=project_id, command=command, output=output)
        return str(answer["text"])
