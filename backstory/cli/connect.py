"""`backstory connect`, and the help for `backstory hook`."""

import difflib
import re

import click

from backstory.client import Client
from backstory.client.answers import Grant
from backstory.connecting.agents import AGENTS, edits_to_connect, edits_to_disconnect
from backstory.connecting.settings_files import Edit
from backstory.errors import BackstoryError, Unreachable
from backstory.hooks.entry import run_hook
from backstory.presenting.audiences import who_will_see
from backstory.redaction import MARK, redact

TOKEN_SETTING = re.compile(r'(BACKSTORY_TOKEN"?\s*[:=]\s*")[^"]*')


@click.command()
@click.argument("agent", type=click.Choice(list(AGENTS)))
@click.option("--url", envvar="BACKSTORY_URL", show_envvar=True, help="A team's server, in place of the local stack.")
@click.option("--token", envvar="BACKSTORY_TOKEN", show_envvar=True, help="The token for that server.")
@click.option("--remove", is_flag=True, help="Take out what connect put in.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
def connect(agent: str, url: str | None, token: str | None, remove: bool, dry_run: bool) -> None:
    """Wire Claude Code or Codex up to Backstory.

    Adds hooks that capture each session and open the next with a brief, and the MCP server through which the agent
    searches and remembers. The rest of the agent's settings stay as they are.
    """
    grant = None
    if remove:
        edits = edits_to_disconnect(agent)
    else:
        grant = _check_server(url, token)
        server = {"BACKSTORY_URL": url, "BACKSTORY_TOKEN": token}
        edits = edits_to_connect(agent, {name: value for name, value in server.items() if value})
    for edit in edits:
        if not dry_run:
            edit.save(private=bool(token and token in edit.after))
        _show(edit)
    title = AGENTS[agent].title
    if not edits:
        click.echo(f"{title} is {'not' if remove else 'already'} connected. Nothing changed.")
    elif dry_run:
        click.echo("This was a dry run. Nothing changed.")
    elif remove:
        click.echo(f"{title} is disconnected. What Backstory has stored is kept.")
    else:
        click.echo(f"{title} is connected. {AGENTS[agent].next_step}\n`backstory import` brings in earlier sessions.")
    if not remove:
        click.echo("\n".join(who_will_see(grant)))


def _check_server(url: str | None, token: str | None) -> Grant | None:
    """Refuse a server that the hooks could not use. The local stack may be started later."""
    try:
        with Client(url, token, timeout=10, retries=0) as client:
            grant = client.whoami()
    except BackstoryError as error:
        if url and not isinstance(error, Unreachable):
            raise
        click.echo(f"{error} Sessions wait on this machine until it answers.", err=True)
        return None
    if "write" not in grant["roles"]:
        click.echo("This token can't write, so no session will be captured.", err=True)
    return grant


def _show(edit: Edit) -> None:
    click.secho(str(edit.path), bold=True)
    # No lines of context: the user's other settings may hold secrets.
    for line in list(difflib.unified_diff(edit.before.splitlines(), edit.after.splitlines(), n=0, lineterm=""))[2:]:
        if not line.startswith("@@"):
            click.secho(redact(TOKEN_SETTING.sub(rf"\1{MARK}", line)), fg="green" if line.startswith("+") else "red")


@click.command()
@click.option("--home", metavar="DIR", help="As BACKSTORY_HOME.")
@click.option("--server", metavar="FILE", help="A JSON file with BACKSTORY_URL and BACKSTORY_TOKEN, as connect writes.")
def hook(**options: str | None) -> None:
    """Handle an agent's hook, given as JSON on stdin.

    At the start of a session it prints the brief. At any other event it hands the transcript to a background
    uploader. It always exits 0, and logs to capture/hooks.log in Backstory's home folder.
    """
    run_hook([word for name, value in options.items() if value for word in (f"--{name}", value)])
