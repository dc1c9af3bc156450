"""`backstory erase`."""

import sys
from collections.abc import Iterator

import click

from backstory.cli.daily.command import LONG_JOB_SECONDS, Name, Report, confirm, project_option, reports, yes_option
from backstory.cli.daily.sessions import session_named, session_table
from backstory.cli.daily.terminal import label, tally, warning
from backstory.client import Client
from backstory.client.answers import Job, Json, Session
from backstory.errors import BackstoryError, Refused
from backstory.presenting.wording import counted

SESSIONS_LISTED = 20


@click.command()
@click.argument("uids", metavar="[SESSION]...", nargs=-1, type=Name())
@project_option("Every session of this project; `.` is this folder's.")
@click.option("--dry-run", is_flag=True, help="List the sessions, and erase nothing.")
@yes_option
@reports
def erase(client: Client, uids: tuple[str, ...], project: str | None, dry_run: bool, yes: bool) -> Report:
    """Erase sessions for good, with their subagents' sessions.

    The memories that only they supported go too, and importing them again is refused. To delete one memory, use
    `backstory memories delete`.
    """
    if bool(uids) == bool(project):
        raise click.UsageError("Name the sessions to erase, or give --project; one or the other.")
    chosen = list(client.sessions(projects=[project])) if project else _with_subagents(client, uids)
    if not chosen:
        raise BackstoryError(f"The project {project} has no sessions.")
    if dry_run:
        return Report({"sessions": chosen}, session_table(chosen))
    how_many = counted(len(chosen), "session")
    if project and not yes and not sys.stdin.isatty():
        raise BackstoryError(f"Give --yes to erase the {how_many} of {project}, or --dry-run to list them.")
    confirm(f"Erase {how_many}? This can't be undone.", session_table(chosen[:SESSIONS_LISTED]), yes=yes)

    # All are submitted before any is awaited, since a session is hidden from the moment that its job is accepted.
    jobs: dict[str, Job] = {}
    erased: dict[str, Json] = {}
    failed: dict[str, str] = {}
    for uid in (session["session_uid"] for session in chosen):
        try:
            jobs[uid] = client.erase_session.submit(uid)
        except Refused as refusal:
            failed[uid] = str(refusal)
    for uid, job in jobs.items():
        try:
            erased[uid] = client.wait(job, LONG_JOB_SECONDS)
        except Refused as refusal:
            failed[uid] = str(refusal)
    return Report({"erased": erased, "failed": failed}, _receipts(erased, failed), exit_code=int(bool(failed)))


def _with_subagents(client: Client, uids: tuple[str, ...]) -> list[Session]:
    chosen = {uid: session_named(client, uid)["session"] for uid in uids}
    # A subagent may have worked in another project, so every session is looked at.
    children = [session for session in client.sessions() if session["parent_session_uid"]]
    while found := [s for s in children if s["parent_session_uid"] in chosen and s["session_uid"] not in chosen]:
        chosen |= {session["session_uid"]: session for session in found}
    return list(chosen.values())


def _receipts(erased: dict[str, Json], failed: dict[str, str]) -> Iterator[str]:
    yield from (f"Erased {label(uid)} ({tally(receipt) or 'it was empty'})." for uid, receipt in erased.items())
    yield from (warning(f"Could not erase {uid}: {why}") for uid, why in failed.items())
