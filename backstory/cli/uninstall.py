"""`backstory uninstall`."""

import shutil
import sys
from pathlib import Path

import click

from backstory.cli.connect import disconnect
from backstory.cli.login import forget
from backstory.connecting.agents import all_agents
from backstory.errors import BackstoryError
from backstory.machine.autostart import remove_service
from backstory.machine.home import home_folder, stack_is_running

# All that a stack and the client put in their home.
OURS = (
    *("postgres", "postgres.*", "programs", "objects", "exports", "logs", "run", "capture", "projects"),
    *("stack.json", "tokens.json*", "login.json", "up.lock", "*-server.json", ".DS_Store"),
)


@click.command()
@click.option("--delete-data/--keep-data", default=None, help="Say in advance what becomes of the data.")
def uninstall(delete_data: bool | None) -> None:
    """Take Backstory off this machine.

    Disconnects every agent, removes the service and logs out. It then asks whether to delete the data. A script is
    not asked, and keeps it.
    """
    went_well = disconnect(all_agents())
    if remove_service():
        click.echo("The service is stopped and removed.")
    if forget():
        click.echo("Logged out. The team's server keeps what it was sent.")
    if (home := home_folder()).is_dir():
        if delete_data is None and sys.stdin.isatty():
            click.echo(f"{home} holds the local stack's sessions and memories, if any, and your opt-outs.")
            click.echo("While the stack runs, `backstory export --sessions` saves your sessions and memories.")
            click.echo("It leaves out other people's private ones, and those of an application's end users.")
            delete_data = click.confirm("Delete it for good?")
        if delete_data:
            _delete(home)
        click.echo(f"Deleted {home}." if delete_data else f"The data stays in {home}. --delete-data deletes it.")
    click.echo(f"The program itself is in {sys.prefix}: remove it with pip, or delete its checkout.")
    sys.exit(not went_well)


def _delete(home: Path) -> None:
    if stack_is_running():
        raise BackstoryError("`backstory up` is still running, so no data was deleted. Stop it, and run this again.")
    try:
        # BACKSTORY_HOME may name any folder, and then even its `projects` or `logs` may be the user's own.
        if others := sorted(entry.name for entry in home.iterdir() if not any(map(entry.match, OURS))):
            raise BackstoryError(f"{home} holds {others[0]}, which is not Backstory's, so no data was deleted.")
        shutil.rmtree(home.resolve())
    except OSError as error:
        raise BackstoryError(f"{error.filename} can't be deleted ({error.strerror}).") from None
