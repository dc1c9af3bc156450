"""Sessions: sending, searching, reading and erasing them."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from backstory.client.answers import (
    Citation,
    Ingested,
    ListingFilters,
    Merged,
    Project,
    Receipt,
    Record,
    SearchAnswer,
    SearchOptions,
    Session,
    SessionDetails,
    SessionPage,
    Shared,
    Standing,
    Visibility,
    WhyAnswer,
)
from backstory.client.connection import Connection, field_of, segment
from backstory.client.routes import job_route, paged_route, route
from backstory.client.steps import JobRequest, Pages, Steps
from backstory.errors import BackstoryError, Refused
from backstory.machine.questions import question_about
from backstory.machine.time_zone import with_time_zone

SHORTEST_PREFIX = 4
SESSIONS_A_PAGE = 50
RECORDS_A_PAGE = 200


class Sessions(Connection):
    @route
    def ingest(
        self,
        batch_id: str,
        session_uid: str,
        source_generation: str,
        events: Sequence[Mapping[str, Any]],
        *,
        visibility: Visibility | None = None,
        keep_visibility: bool | None = None,
    ) -> Steps[Ingested]:
        """Commit a batch of a session's events. Sending the same batch again changes nothing.

        `visibility="private"` makes the session private. With `keep_visibility`, it does so only if the session is new.
        The answer lists the records that the server can't read as `rejected`. If that is all of them, this raises.
        """
        audience = {"visibility": visibility, "keep_visibility": keep_visibility}
        batch = {"batch_id": batch_id, "session_uid": session_uid, "source_generation": source_generation}
        answer: Ingested = yield from self._enveloped("ingest", **batch, **audience, events=events)
        if answer["rejected"] and not answer["accepted"]["event_ids"]:
            first = answer["rejected"][0]
            raise Refused(
                "invalid_request",
                f"Every record was rejected, and is kept in quarantine, where search doesn't look. "
                f"Event {first['sequence']}: {first['reason']}",
            )
        return answer

    @route
    def session_standings(self, session_uids: Sequence[str]) -> Steps[dict[str, Standing]]:
        """Which of up to 1,000 ids are in use. One that is free is left out."""
        return field_of(self._post("/v2/sessions/standings", session_uids=session_uids), "standings")

    @route
    def search(self, query: str, **options: Unpack[SearchOptions]) -> Steps[SearchAnswer]:
        """Find the passages that answer `query`, best first."""
        return self._enveloped("search", query=query, **with_time_zone(options))

    @paged_route
    def sessions(self, *, limit: int | None = None, **filters: Unpack[ListingFilters]) -> Pages[Session]:
        """Yield sessions, the most recently started first."""
        return Pages(
            partial(Sessions.session_page, self, **filters), "sessions", page_size=SESSIONS_A_PAGE, limit=limit
        )

    @route
    def session_page(
        self, *, limit: int | None = None, cursor: str | None = None, **filters: Unpack[ListingFilters]
    ) -> Steps[SessionPage]:
        """One page of `sessions`, with the total and the next page's cursor."""
        return self._enveloped("tools/session_list", limit=limit, cursor=cursor, **with_time_zone(filters))

    @route
    def why(self, target: str, project: str, *, folder: Path | str = ".", limit: int | None = None) -> Steps[WhyAnswer]:
        """The sessions that wrote PATH, PATH:LINE, PATH:FIRST-LAST or a commit of the checkout around `folder`."""
        return Sessions.ask_why(self, question_about(target, Path(folder).absolute()), project, limit=limit)

    @route
    def ask_why(self, question: Mapping[str, Any], project: str, *, limit: int | None = None) -> Steps[WhyAnswer]:
        """As `why`, for a question that is already in the server's form."""
        return self._post("/v2/why", project_id=project, limit=limit, **question)

    @route
    def session(self, session_uid: str) -> Steps[SessionDetails]:
        """A session, how much of it is indexed, and its working memory."""
        return self._enveloped("tools/session_get", session_uid=session_uid)

    @route
    def find_session(self, uid_or_prefix: str) -> Steps[SessionDetails]:
        """As `session`, and also by the start of a uid that only one session has, apart from its subagents."""
        try:
            return (yield from Sessions.session(self, uid_or_prefix))
        except Refused as refusal:
            if refusal.error_class != "evidence_unavailable" or len(uid_or_prefix) < SHORTEST_PREFIX:
                raise
            listed = yield from Sessions.sessions(self, uid_prefix=uid_or_prefix, limit=500).every_item()
            found = {each["session_uid"]: each for each in listed}
            if not (uids := [uid for uid, each in found.items() if each["parent_session_uid"] not in found]):
                raise
        if len(uids) > 1:
            raise BackstoryError(
                f"Several sessions start with {uid_or_prefix}: {', '.join(uids[:3])}. Give more of it."
            )
        return (yield from Sessions.session(self, uids[0]))

    @paged_route
    def records(
        self, citation: Citation, *, before: int = 0, after: int = 0, limit: int | None = None
    ) -> Pages[Record]:
        """Yield the cited records and their neighbours, in order. Without `event_ids`, a citation is a plain range."""
        fetch = partial(self._enveloped, "tools/session_records", citation=citation, before=before, after=after)
        return Pages(fetch, "records", page_size=RECORDS_A_PAGE, limit=limit)

    @job_route
    def set_visibility(self, session_uid: str, visibility: Visibility) -> JobRequest[Shared]:
        """Share a session and its subagents with their project, or make them private."""
        return JobRequest("PATCH", f"/v2/sessions/{segment(session_uid)}", {"visibility": visibility})

    @job_route
    def set_project_visibility(self, project_id: str, visibility: Visibility) -> JobRequest[Shared]:
        """The same for all your sessions of a project, and for those that import and the hooks will send."""
        return JobRequest("PATCH", f"/v2/projects/{segment(project_id)}", {"visibility": visibility})

    @route
    def projects(self) -> Steps[list[Project]]:
        """The projects in which you can see anything, the most recently used first."""
        return field_of(self._get("/v2/projects"), "projects")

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

    def _enveloped(self, path: str, **fields: Any) -> Steps[Any]:
        envelope = {"schema_version": "2.0", "access_domain": (yield from self._corpus())}
        return (yield from self._post(f"/v2/sessions/{path}", **envelope, **fields))
