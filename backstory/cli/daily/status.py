"""`backstory status` and `backstory jobs`."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import get_args

import click

from backstory.cli.daily.command import GroupWithDefault, Name, Report, limit_option, reports
from backstory.cli.daily.terminal import INDENT, duration, facts, hint, label, style, table, tally, when
from backstory.client import Client
from backstory.client.answers import Grant, Job, JobState, Status
from backstory.common.counting import counted
from backstory.errors import BackstoryError, Refused

POLL_SECONDS = 0.2
MOST_JOBS = 500


@click.command()
@click.option("--wait", is_flag=True, help="First wait until nothing is pending, or something is wrong.")
@click.option("--check", is_flag=True, help="Exit 1 if something is wrong.")
@reports
def status(client: Client, wait: bool, check: bool) -> Report:
    """Say whether all is well and, if not, what to do."""
    try:
        grant = client.whoami()
        while (state := client.status())["pending"] and wait and _is_moving(state):
            time.sleep(POLL_SECONDS)
    except Refused as refusal:
        if refusal.error_class != "dependency_unavailable" or "busy" in refusal.detail:
            raise
        raise BackstoryError(f"{refusal} Check Postgres, and BACKSTORY_CATALOG on the server.") from None
    lines = _status(state, grant, client.transport.url)
    return Report(state, lines, exit_code=int((check or wait) and state["state"] != "ok"))


def _is_moving(state: Status) -> bool:
    # A generation can be activated only once it is full, so that is a reason to go on waiting.
    return all(problem["code"] == "no_active_index" for problem in state["problems"])


def _status(state: Status, grant: Grant, url: str) -> Iterator[str]:
    colour = "green" if state["state"] == "ok" else "red"
    yield f"Backstory is {style(state['state'], fg=colour, bold=True)} at {label(url)}"
    waiting = f"{counted(state['pending'], 'item')}, the oldest for {duration(state['oldest_pending_seconds'])}"
    yield from facts(
        you=f"{grant['principal']} in {grant['corpus']} ({', '.join(grant['roles'])})",
        projects="all" if "*" in grant["projects"] else ", ".join(grant["projects"]),
        pending=waiting if state["pending"] else "nothing",
        to_embed=counted(state["embedding_backlog"], "passage") if state["embedding_backlog"] else None,
        to_rebuild=f"{state['to_rebuild']:,} sessions and scopes" if state["to_rebuild"] else None,
        # The queues also hold the service's own housekeeping, which nobody waits for.
        queues=tally(state["queues"]) if state["pending"] else None,
    )
    for problem in state["problems"]:
        yield f"\n{style(label(problem['detail']), fg='red')}\n{INDENT}{label(problem['remedy'])}"


@click.group(cls=GroupWithDefault)
def jobs() -> None:
    """See accepted work, and retry what kept failing."""


@jobs.command("list")
@click.option("--state", type=click.Choice(get_args(JobState)))
@limit_option(20, most=MOST_JOBS)
@reports
def list_jobs(client: Client, state: JobState | None, limit: int) -> Report:
    """List jobs: parked ones first, then the newest. This is the default."""
    found = client.jobs(state=state, limit=limit)
    notes = [] if found else [hint("No jobs.")]
    if any(job["parked"] for job in found):
        notes.append(hint("Once the cause is mended, `backstory jobs retry` runs the parked jobs again."))
    header = ["JOB", "CREATED", "KIND", "STATE", "TRIES", "ERROR"]
    return Report({"jobs": found}, chain(table(header, list(map(_row, found))), notes))


def _row(job: Job) -> tuple[object, ...]:
    state, error = "parked" if job["parked"] else job["state"], job["error"] and job["error"]["detail"]
    return job["job_id"], when(job["created_at"]), job["kind"], state, job["attempts"], error


@jobs.command()
@click.argument("job_ids", metavar="[JOB]...", nargs=-1, type=Name())
@reports
def retry(client: Client, job_ids: tuple[str, ...]) -> Report:
    """Queue parked jobs again: those named, or else all."""
    parked = job_ids or [job["job_id"] for job in client.jobs(state="failed", limit=MOST_JOBS) if job["parked"]]
    queued = [client.retry_job.submit(job_id) for job_id in dict.fromkeys(parked)]
    lines = [f"Queued {job['job_id']} ({job['kind']})." for job in queued] or [hint("No job is parked.")]
    more = [hint("More may be parked: run it again.")] if len(queued) == MOST_JOBS else []
    return Report({"jobs": queued}, [*lines, *more])
