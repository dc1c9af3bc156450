"""Keeping a scope's memories tidy."""

from functools import partial
from typing import Unpack

from backstory.client.answers import MaintenanceChange, MaintenanceOptions, MaintenanceReport, MaintenanceRun
from backstory.client.connection import Connection, segment
from backstory.client.routes import job_route, paged_route, route
from backstory.client.steps import JobRequest, Pages, Steps

RUNS_A_PAGE = 200
CHANGES_A_PAGE = 1000


class Maintenance(Connection):
    @job_route
    def maintain(self, scope: str, **options: Unpack[MaintenanceOptions]) -> JobRequest[MaintenanceReport]:
        """Consolidate a scope's memories and, if asked, abstract, retire and collect them."""
        return JobRequest("POST", "/v2/maintenance", {"scope": scope, **options})

    @job_route
    def apply_maintenance(self, run_id: str, *, force: bool | None = None) -> JobRequest[MaintenanceReport]:
        """Make those of a preview's changes that still hold, and no others. The rest have the state `skipped`."""
        return JobRequest("POST", f"/v2/maintenance/{segment(run_id)}/apply", {"force": force})

    @job_route
    def undo_maintenance(self, run_id: str) -> JobRequest[MaintenanceReport]:
        """Restore what a run changed, apart from hard deletes and what has changed since."""
        return JobRequest("POST", f"/v2/maintenance/{segment(run_id)}/undo")

    @paged_route
    def maintenance_runs(self, scope: str | None = None, *, limit: int | None = None) -> Pages[MaintenanceRun]:
        """Yield past runs, newest first."""
        return Pages(partial(self._get, "/v2/maintenance", scope=scope), "runs", page_size=RUNS_A_PAGE, limit=limit)

    @route
    def maintenance_run(self, run_id: str) -> Steps[MaintenanceReport]:
        return self._get(f"/v2/maintenance/{segment(run_id)}")

    @paged_route
    def maintenance_changes(self, run_id: str, *, limit: int | None = None) -> Pages[MaintenanceChange]:
        """Yield all of a run's changes, in the order that they were made."""
        fetch = partial(self._get, f"/v2/maintenance/{segment(run_id)}")
        return Pages(fetch, "changes", page_size=CHANGES_A_PAGE, limit=limit)
