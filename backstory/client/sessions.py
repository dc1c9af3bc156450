"""Sessions: sending, searching, reading and erasing them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, cast

from backstory.client.answers import (
    Citation,
    Ingested,
    Merged,
    PassageKind,
    Project,
    Receipt,
    Record,
    SearchAnswer,
    Session,
    SessionDetails,
    SessionPage,
    Shared,
    Standing,
    Visibility,
)
from backstory.client.connection import Connection, JobRequest, job_route, paged, segment
from backstory.errors import Refused

SESSIONS_A_PAGE = 50
RECORDS_A_PAGE = 200


class Sessions(Connection):
    def ingest(
        self,
        batch_id: str,
        session_uid: str,
        source_generation: str,
        events: Sequence[Mapping[str, Any]],
        *,
        visibility: Visibility | None = None,
        keep_visibility: bool | None = None,
    ) -> Ingested:
        """Commit a batch of a session's events. Sending the same batch again changes nothing.

        `visibility="private"` makes the session private. With `keep_visibility`, it does so only if the session is new.
        The answer lists the records that the server can't read as `rejected`. If that is all of them, this raises.
        """
        audience = {"visibility": visibility, "keep_visibility": keep_visibility}
        batch = {"batch_id": batch_id, "session_uid": session_uid, "source_generation": source_generation}
        answer = cast(Ingested, self._enveloped("ingest", **batch, **audience, events=events))
        if answer["rejected"] and not answer["accepted"]["event_ids"]:
            first = answer["rejected"][0]
            raise Refused(
                "invalid_request",
                f"Every record was rejected, and is kept in quarantine, where search doesn't look. "
                f"Event {first['sequence']}: {first['reason']}",
            )
        return answer

    def session_standings(self, session_uids: Sequence[str]) -> dict[str, Standing]:
        """Which of up to 1,000 ids are in use. One that is free is left out."""
        return cast(dict[str, Standing], self._post("/v2/sessions/standings", session_uids=session_uids)["standings"])

    def search(
        self,
        query: str,
        *,
        projects: Sequence[str] | None = None,
        limit: int | None = None,
        context: int | None = None,
        group_sessions: bool | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        session_uid: str | None = None,
        kinds: Sequence[PassageKind] | None = None,
    ) -> SearchAnswer:
        """Find the passages that answer `query`, best first."""
        filters = {"projects": projects, "since": since, "until": until, "session_uid": session_uid, "kinds": kinds}
        shape = {"limit": limit, "context": context, "group_sessions": group_sessions}
        return cast(SearchAnswer, self._enveloped("search", query=query, **filters, **shape))

    def sessions(self, *, projects: Sequence[str] | None = None, limit: int | None = None) -> Iterator[Session]:
        """Yield sessions, the most recently started first."""
        return paged(partial(self.session_page, projects=projects), "sessions", page_size=SESSIONS_A_PAGE, limit=limit)

    def session_page(
        self, *, projects: Sequence[str] | None = None, limit: int | None = None, cursor: str | None = None
    ) -> SessionPage:
        """One page of `sessions`, with the total and the next page's cursor."""
        return cast(SessionPage, self._enveloped("tools/session_list", projects=projects, limit=limit, cursor=cursor))

    def session(self, session_uid: str) -> SessionDetails:
        """A session, how much of it is indexed, and its working memory."""
        return cast(SessionDetails, self._enveloped("tools/session_get", session_uid=session_uid))

    def records(
        self, citation: Citation, *, before: int = 0, after: int = 0, limit: int | None = None
    ) -> Iterator[Record]:
        """Yield the cited records and their neighbours, in order. Without `event_ids`, a citation is a plain range."""
        fetch = partial(self._enveloped, "tools/session_records", citation=citation, before=before, after=after)
        return paged(fetch, "records", page_size=RECORDS_A_PAGE, limit=limit)

    @job_route
    def set_visibility(self, session_uid: str, visibility: Visibility) -> JobRequest[Shared]:
        """Share a session and its subagents with their project, or make them private."""
        return JobRequest("PATCH", f"/v2/sessions/{segment(session_uid)}", {"visibility": visibility})

    @job_route
    def set_project_visibility(self, project_id: str, visibility: Visibility) -> JobRequest[Shared]:
        """The same for all your sessions of a project, and for those that import and the hooks will send."""
        return JobRequest("PATCH", f"/v2/projects/{segment(project_id)}", {"visibility": visibility})

    def projects(self) -> list[Project]:
        """The projects in which you can see anything, the most recently used first."""
        return cast(list[Project], self._get("/v2/projects")["projects"])

    @job_route
    def merge_project(self, project_id: str, into: str) -> JobRequest[Merged]:
        """Move a project's sessions and memories into another, for which its id then stands."""
        return JobRequest("POST", f"/v2/projects/{segment(project_id)}/merge", {"into": into})

    @job_route
    def erase_project(self, project_id: str) -> JobRequest[Receipt]:
        """Erase your sessions and memories of a project for good; as an admin, everybody's."""
        return JobRequest("DELETE", f"/v2/projects/{segment(project_id)}")

    @job_route
    def erase_session(self, session_uid: str) -> JobRequest[Receipt]:
        """Erase a session for good, with its subagents and all that came only from them."""
        return JobRequest("DELETE", f"/v2/sessions/{segment(session_uid)}")

    def _enveloped(self, route: str, **fields: Any) -> Any:
        return self._post(f"/v2/sessions/{route}", schema_version="2.0", access_domain=self.corpus, **fields)
