"""`backstory connect`, and the help for `backstory hook`."""

import difflib
import re
import sys
from collections.abc import Callable
from functools import partial

import click

from backstory.cli.login import grant_at, login_for, remember
from backstory.client.answers import Grant
from backstory.connecting import wiring
from backstory.connecting.agent import Agent
from backstory.connecting.agents import agent_named, all_agents
from backstory.connecting.settings_files import Edit
from backstory.errors import BackstoryError, Unreachable
from backstory.hooks.entry import run_hook
from backstory.machine.home import find_server, read_login
from backstory.presenting.audiences import who_will_see
from backstory.redaction import MARK, redact

TOKEN_SETTING = re.compile(r'(BACKSTORY_TOKEN"?\s*[:=]\s*")[^"]*')
NAMES = [agent.name for agent in all_agents()]


@click.command()
@click.argument("name", required=False, type=click.Choice(NAMES))
@click.option("--url", envvar="BACKSTORY_URL", show_envvar=True, help="First log in to this server, as `login` does.")
@click.option("--token", envvar="BACKSTORY_TOKEN", show_envvar=True, help="The token for that server.")
@click.option("--remove", is_flag=True, help="Take out what connect put in.")
@click.option("--dry-run", is_flag=True, help="Show each line that would change, and change none.")
def connect(name: str | None, url: str | None, token: str | None, remove: bool, dry_run: bool) -> None:
    """Wire an agent up to Backstory: the one named, or all that are installed.

    Adds hooks that capture each session and open the next with a brief, and the MCP server through which the agent
    searches and remembers. The rest of the agent's settings stay as they are.
    """
    agents = [agent_named(name)] if name else all_agents()
    if remove:
        went_well = disconnect(agents, dry_run=dry_run)
    elif agents := [agent for agent in agents if name or wiring.is_installed(agent)]:
        went_well = _connect_all(agents, url, token, dry_run=dry_run)
    else:
        raise BackstoryError(f"No agent was found on this machine. To connect one anyway, name it: {', '.join(NAMES)}.")
    if dry_run:
        click.echo("This was a dry run. Nothing changed.")
    if not went_well:
        sys.exit(1)


def disconnect(agents: list[Agent], *, dry_run: bool = False) -> bool:
    """False if an agent's settings could not be changed."""

    def disconnect_one(agent: Agent) -> None:
        if edits := wiring.edits_to_disconnect(agent):
            _make(agent, edits, None, dry_run=dry_run)
            if not dry_run:
                click.echo(f"{agent.title} is disconnected. What Backstory has stored is kept.")
        elif len(agents) == 1 or wiring.is_installed(agent):
            click.echo(f"{agent.title} is not connected. Nothing changed.")

    return _for_each(agents, disconnect_one)


def _connect_all(agents: list[Agent], url: str | None, token: str | None, *, dry_run: bool) -> bool:
    login = login_for(*find_server(url, token)) if url else None
    grant = _check_server(login["url"] if login else None, token)
    if login and not dry_run and login != read_login():
        remember(login)
        click.echo(f"Logged in to {login['url']}, for every agent and command on this machine.")
    went_well = _for_each(agents, partial(_connect_one, url=url, token=token, dry_run=dry_run))
    click.echo("`backstory import` brings in earlier sessions, and `backstory doctor` checks that all is well.")
    click.echo("\n".join(who_will_see(grant)))
    return went_well


def _connect_one(agent: Agent, *, url: str | None, token: str | None, dry_run: bool) -> None:
    if token and not url:
        server = {"BACKSTORY_TOKEN": token} | ({"BACKSTORY_URL": login["url"]} if (login := read_login()) else {})
    else:
        server = {} if url or read_login() else wiring.own_server_of(agent)
    if edits := wiring.edits_to_connect(agent, server):
        _make(agent, edits, server.get("BACKSTORY_TOKEN"), dry_run=dry_run)
        if not dry_run:
            click.echo(f"{agent.title} is connected. {agent.next_step}")
    else:
        click.echo(f"{agent.title} is already connected. Nothing changed.")


def _for_each(agents: list[Agent], change: Callable[[Agent], None]) -> bool:
    """One agent's broken settings are no reason to leave the others out."""
    went_well = True
    for agent in agents:
        try:
            change(agent)
        except BackstoryError as error:
            click.echo(f"Error: {agent.title}: {error}", err=True)
            went_well = False
    return went_well


def _make(agent: Agent, edits: list[Edit], token: str | None, *, dry_run: bool) -> None:
    if dry_run:
        for edit in edits:
            _show(edit)
        return
    wiring.save(agent, edits, token)
    for edit in edits:
        verb = "Created" if not edit.before else "Changed" if edit.path.exists() else "Deleted"
        click.secho(f"{verb} {edit.path}", dim=True)


def _check_server(url: str | None, token: str | None) -> Grant | None:
    """Refuse a server that the hooks could not use. The local stack may be started later."""
    try:
        return grant_at(url, token)
    except BackstoryError as error:
        if url and not isinstance(error, Unreachable):
            raise
        click.echo(f"{error} Sessions wait on this machine until it answers.", err=True)
        return None


def _show(edit: Edit) -> None:
    click.secho(str(edit.path), bold=True)
    # No lines of context: the user's other settings may hold secrets.
    for line in list(difflib.unified_diff(edit.before.splitlines(), edit.after.splitlines(), n=0, lineterm=""))[2:]:
        if not line.startswith("@@"):
            click.secho(redact(TOKEN_SETTING.sub(rf"\1{MARK}", line)), fg="green" if line.startswith("+") else "red")


@click.command()
@click.option("--home", metavar="DIR", help="As BACKSTORY_HOME.")
@click.option("--server", metavar="FILE", help="A JSON file with BACKSTORY_URL and BACKSTORY_TOKEN, as connect writes.")
@click.option("--agent", type=click.Choice(NAMES), help="The agent, if its JSON differs from Claude Code's.")
def hook(**options: str | None) -> None:
    """Handle an agent's hook, given as JSON on stdin.

    At the start of a session it prints the brief. At any other event it hands the transcript to a background
    uploader. It always exits 0, and logs to capture/hooks.log in Backstory's home folder.
    """
    run_hook([word for name, value in options.items() if value for word in (f"--{name}", value)])
