"""Running the service: its health, its jobs and its index."""

from typing import Any, cast

from backstory.client.answers import Activity, Generation, Job, JobState, Json, Overview, Period, Status
from backstory.client.connection import Connection, JobRequest, job_route, segment
from backstory.errors import Refused, Unreachable


class Administration(Connection):
    def is_ready(self) -> bool:
        """Whether the server and its database answer."""
        try:
            return bool(self._get("/healthz")["state"] == "ready")
        except (Refused, Unreachable):
            return False

    def status(self) -> Status:
        """What the corpus is waiting for, and what is wrong."""
        return cast(Status, self._get("/v2/status"))

    def console_link(self) -> str:
        """A URL that signs one browser in to the console with this client's token, within two minutes."""
        return f"{self.transport.url.rstrip('/')}{self._post('/v2/console/links')['path']}"

    def overview(self) -> Overview:
        """How much you can see, in all and by project and scope."""
        return cast(Overview, self._get("/v2/overview"))

    def activity(
        self, by: Period | None = None, *, time_zone: str | None = None, utc_offset: int | None = None
    ) -> Activity:
        """Sessions and memories over time, by the days of `time_zone`, or `utc_offset` minutes east of UTC."""
        return cast(Activity, self._get("/v2/overview/activity", by=by, time_zone=time_zone, utc_offset=utc_offset))

    def metrics(self) -> str:
        """The corpus's metrics, in Prometheus's text format."""
        return self.transport.text("/metrics")

    def jobs(self, *, state: JobState | None = None, limit: int | None = None) -> list[Job]:
        """Your jobs, or the corpus's for an admin: parked ones first, then the newest."""
        return cast(list[Job], self._get("/v2/jobs", state=state, limit=limit)["jobs"])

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

    def generations(self) -> list[Generation]:
        """The index's generations, with their coverage. The calls that change one return this list too."""
        return self._generations("GET", "")

    def activate_generation(self, name: str, *, waive: bool = False) -> list[Generation]:
        """Switch search to a complete generation. `waive` goes ahead without the texts that the provider refuses."""
        return self._generations("POST", f"/{segment(name)}/activate", waive=waive)

    def pause_generation(self, name: str) -> list[Generation]:
        return self._generations("POST", f"/{segment(name)}/pause")

    def resume_generation(self, name: str) -> list[Generation]:
        return self._generations("POST", f"/{segment(name)}/resume")

    def drop_generation(self, name: str) -> list[Generation]:
        return self._generations("DELETE", f"/{segment(name)}")

    def _generations(self, method: str, path: str, **body: Any) -> list[Generation]:
        answer = self.transport.request(method, f"/v2/index/generations{path}", body or None)
        return cast(list[Generation], answer["generations"])
