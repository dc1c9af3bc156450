"""Running the service: its health, its jobs and its index."""

from typing import Any

from backstory.client.answers import Activity, Generation, Job, JobState, Json, Overview, Period, Status
from backstory.client.connection import Connection, field_of, segment
from backstory.client.routes import job_route, route
from backstory.client.steps import JobRequest, Steps
from backstory.errors import Refused, Unreachable


class Administration(Connection):
    @route
    def is_ready(self) -> Steps[bool]:
        """Whether the server and its database answer."""
        try:
            return bool((yield from self._get("/healthz"))["state"] == "ready")
        except (Refused, Unreachable):
            return False

    @route
    def status(self) -> Steps[Status]:
        """What the corpus is waiting for, and what is wrong."""
        return self._get("/v2/status")

    @route
    def console_link(self) -> Steps[str]:
        """A URL that signs one browser in to the console with this client's token, within two minutes."""
        link = yield from self._post("/v2/console/links")
        return f"{self.transport.url.rstrip('/')}{link['path']}"

    @route
    def overview(self) -> Steps[Overview]:
        """How much you can see, in all and by project and scope."""
        return self._get("/v2/overview")

    @route
    def activity(
        self, by: Period | None = None, *, time_zone: str | None = None, utc_offset: int | None = None
    ) -> Steps[Activity]:
        """Sessions and memories over time, by the days of `time_zone`, or `utc_offset` minutes east of UTC."""
        return self._get("/v2/overview/activity", by=by, time_zone=time_zone, utc_offset=utc_offset)

    @route
    def metrics(self) -> Steps[str]:
        """The corpus's metrics, in Prometheus's text format."""
        return self.transport.text("/metrics", self._user_header)

    @route
    def jobs(self, *, state: JobState | None = None, limit: int | None = None) -> Steps[list[Job]]:
        """Your jobs, or the corpus's for an admin: parked ones first, then the newest."""
        return field_of(self._get("/v2/jobs", state=state, limit=limit), "jobs")

    @job_route
    def retry_job(self, job_id: str) -> JobRequest[Json]:
        """Run a parked job again."""
        return JobRequest("POST", f"/v2/jobs/{segment(job_id)}/retry")

    @job_route
    def run_embedding_pass(self) -> JobRequest[Json]:
        """Embed what is waiting now, ahead of the schedule."""
        return JobRequest("POST", "/v2/index/passes")

    @job_route
    def redact(self) -> JobRequest[dict[str, int]]:
        """Redact every copy of the corpus's text with today's rules, and count what changed."""
        return JobRequest("POST", "/v2/redactions")

    @job_route
    def rebuild_index(self) -> JobRequest[Json]:
        """Start remaking all that is derived from the records. `status` says how much is left."""
        return JobRequest("POST", "/v2/index/rebuild")

    @route
    def generations(self) -> Steps[list[Generation]]:
        """The index's generations, with their coverage. The calls that change one return this list too."""
        return self._generations("GET", "")

    @route
    def activate_generation(self, name: str, *, waive: bool = False) -> Steps[list[Generation]]:
        """Switch search to a complete generation. `waive` goes ahead without the texts that the provider refuses."""
        return self._generations("POST", f"/{segment(name)}/activate", waive=waive)

    @route
    def pause_generation(self, name: str) -> Steps[list[Generation]]:
        return self._generations("POST", f"/{segment(name)}/pause")

    @route
    def resume_generation(self, name: str) -> Steps[list[Generation]]:
        return self._generations("POST", f"/{segment(name)}/resume")

    @route
    def drop_generation(self, name: str) -> Steps[list[Generation]]:
        return self._generations("DELETE", f"/{segment(name)}")

    def _generations(self, method: str, path: str, **body: Any) -> Steps[list[Generation]]:
        return field_of(self._request(method, f"/v2/index/generations{path}", body or None), "generations")
