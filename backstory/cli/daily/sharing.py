"""`backstory share` and `backstory unshare`."""

import click

from backstory.cli.daily.command import Name, Report, project_option, reports
from backstory.cli.daily.sessions import session_named
from backstory.cli.daily.terminal import label
from backstory.client import Client
from backstory.client.answers import Visibility
from backstory.common.counting import counted

sessions_argument = click.argument("uids", metavar="[SESSION]...", nargs=-1, type=Name())
whole_project_option = project_option("All your sessions of this project, future ones too; `.` is this folder's.")


@click.command()
@sessions_argument
@whole_project_option
@reports
def share(client: Client, uids: tuple[str, ...], project: str | None) -> Report:
    """Let everyone who is granted their project see your sessions, with their subagents."""
    return _set_visibility(client, uids, project, "project")


@click.command()
@sessions_argument
@whole_project_option
@reports
def unshare(client: Client, uids: tuple[str, ...], project: str | None) -> Report:
    """Make your sessions private, with their subagents and what was learned from them."""
    return _set_visibility(client, uids, project, "private")


def _set_visibility(client: Client, uids: tuple[str, ...], project: str | None, visibility: Visibility) -> Report:
    if bool(uids) == bool(project):
        raise click.UsageError("Name the sessions, or give --project; one or the other.")
    state = "shared" if visibility == "project" else "private"
    if project:
        changed = client.set_project_visibility(project, visibility)["sessions"]
        outcome = f"Your sessions of {label(project)} are {state}, and new ones will be."
    else:
        # All are looked up first, so that a mistyped one changes nothing.
        found = [session_named(client, uid)["session"]["session_uid"] for uid in uids]
        changed = sum(client.set_visibility(uid, visibility)["sessions"] for uid in found)
        outcome = f"{label(', '.join(found))} {'is' if len(found) == 1 else 'are'} {state}."
    return Report(
        {"visibility": visibility, "sessions": changed}, [f"{outcome} {counted(changed, 'session')} changed."]
    )
