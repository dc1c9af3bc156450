"""`backstory token`: edits the token file, which the API rereads when it changes."""

import json
import os
from pathlib import Path

import click

from backstory.cli.daily.terminal import table
from backstory.cli.server.environment import one_line_errors
from backstory.machine.home import home_folder, read_stack_file
from service.foundation.settings import PREFIX, SettingsError, load_settings
from service.grants import Grant, Role
from service.grants.tokens import TokenFile

ID_LENGTH = 12


@click.group()
def token() -> None:
    """Create, list and revoke bearer tokens."""


@token.command()
@click.option("--principal", required=True, help="Who holds the token.")
@click.option("--corpus", required=True, help="The corpus that it opens.")
@click.option("--project", "projects", required=True, multiple=True, help="A project, or '*' for all. Repeatable.")
@click.option(
    "--role",
    "roles",
    multiple=True,
    type=click.Choice([role.value for role in Role]),
    default=("read", "write"),
    help="Repeatable. Default: read and write.",
)
@click.option("--first", is_flag=True, help="Do nothing if the file already holds a token. For set-up scripts.")
def create(principal: str, corpus: str, projects: tuple[str, ...], roles: tuple[str, ...], first: bool) -> None:
    """Print a new token. Only its digest is kept, so it can't be shown again."""
    with one_line_errors(OSError):
        tokens = token_file()
        if not (first and tokens.list()):
            click.echo(tokens.create(Grant(principal, corpus, projects, frozenset(map(Role, roles)))))


@token.command(name="list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_tokens(as_json: bool) -> None:
    """Show every grant, with the id that revokes it."""
    with one_line_errors():
        grants = [{"id": digest[:ID_LENGTH], **grant.to_json()} for digest, grant in token_file().list().items()]
    if as_json:
        click.echo(json.dumps({"tokens": grants}, indent=2))
        return
    rows = [[", ".join(cell) if isinstance(cell, list) else cell for cell in grant.values()] for grant in grants]
    click.echo("\n".join(table(("Id", "Principal", "Corpus", "Projects", "Roles"), rows)) or "No tokens.")


@token.command()
@click.argument("id_or_token")
def revoke(id_or_token: str) -> None:
    """Withdraw a token, given itself or its id."""
    with one_line_errors(OSError):
        grant = token_file().revoke(id_or_token)
    click.echo(f"Revoked a token of {grant.principal} in {grant.corpus}.")


def token_file() -> TokenFile:
    """The file that the environment names, or else the local stack's, whether or not it is running."""
    settings = load_settings(os.environ)
    if settings.tokens:
        return TokenFile(settings.tokens)
    if stack := read_stack_file():
        return TokenFile(Path(stack["settings"][f"{PREFIX}TOKENS"]))
    raise SettingsError(f"{PREFIX}TOKENS must be set, since `backstory up` has never run in {home_folder()}.")
