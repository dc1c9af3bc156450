"""`backstory login` and `backstory logout`."""

import json
import os
import sys
from collections.abc import Iterator
from urllib.parse import urlsplit

import click

from backstory.cli.daily.terminal import label
from backstory.client import Client
from backstory.client.answers import Grant
from backstory.common.durable import write_private
from backstory.connecting.agents import all_agents
from backstory.connecting.wiring import own_server_of
from backstory.errors import BackstoryError, Refused
from backstory.machine.home import LOGIN_FILE, LOOPBACK_HOSTS, Login, home_folder
from backstory.presenting.audiences import who_will_see


@click.command()
@click.argument("url")
@click.option("--token", envvar="BACKSTORY_TOKEN", show_envvar=True, help="Without it, the token is asked for.")
def login(url: str, token: str | None) -> None:
    """Use a team's server from now on.

    Every command, hook and MCP server on this machine then talks to it, and so does `Client()`.
    """
    token = token or (click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline())
    if not token.strip():
        raise BackstoryError("No token was given. Whoever runs the server makes one with `backstory token create`.")
    server = login_for(url, token)
    grant = grant_at(server["url"], server["token"])
    remember(server)
    click.echo(label(f"Logged in to {server['url']} as {grant['principal']} ({', '.join(grant['roles'])})."))
    click.echo("\n".join(who_will_see(grant)))
    click.echo("`backstory connect` wires up your agents, and `backstory import` brings in their earlier sessions.")
    _warn_of_exceptions(server)


@click.command()
def logout() -> None:
    """Forget the team's server, and go back to the local stack."""
    if forget():
        click.echo("Logged out. The token stays valid until it is revoked, and the server keeps what it was sent.")
    else:
        click.echo("You are not logged in.")
    _warn_of_exceptions(None)


def login_for(url: str, token: str) -> Login:
    """People paste what their browser shows, which may name a page of the console."""
    url = url.strip().partition("#")[0].rstrip("/")
    if "://" not in url:
        is_local = url.rsplit(":", 1)[0].strip("[]") in LOOPBACK_HOSTS
        url = f"{'http' if is_local else 'https'}://{url}"
    return Login(url=url, token=token.strip())


def grant_at(url: str | None, token: str | None) -> Grant:
    try:
        with Client(url, token, timeout=10, retries=0) as client:
            grant = client.whoami()
    except Refused as refusal:
        if refusal.error_class == "unauthenticated":
            raise Refused(refusal.error_class, "The server does not know this token.") from None
        raise
    if "write" not in grant["roles"]:
        click.echo("This token can't write, so no session will be captured.", err=True)
    return grant


def remember(server: Login) -> None:
    try:
        home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(home_folder() / LOGIN_FILE, json.dumps(server, indent=2))
    except OSError as error:
        raise BackstoryError(f"{home_folder()} can't be written ({error.strerror}). Set BACKSTORY_HOME.") from None
    if (address := urlsplit(server["url"])).scheme == "http" and address.hostname not in LOOPBACK_HOSTS:
        click.echo("Over http://, your token and your sessions cross the network unencrypted.", err=True)


def forget() -> bool:
    """False if there was no login."""
    try:
        (home_folder() / LOGIN_FILE).unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise BackstoryError(f"{home_folder() / LOGIN_FILE} can't be removed ({error.strerror}).") from None
    return True


def _warn_of_exceptions(server: Login | None) -> None:
    for exception in _exceptions(server):
        click.echo(exception, err=True)


def _exceptions(server: Login | None) -> Iterator[str]:
    """What will not follow the login."""
    for variable, value in (
        ("BACKSTORY_URL", server and server["url"]),
        ("BACKSTORY_TOKEN", server and server["token"]),
    ):
        if os.environ.get(variable, "").rstrip("/") not in ("", value):
            yield f"{variable} is set in this shell, and comes first. Unset it."
    for agent in all_agents():
        if own := own_server_of(agent):
            remedy = f"backstory connect {agent.name}" + ("" if server else " --remove")
            target = own.get("BACKSTORY_URL", "the server")
            yield f"{agent.title} goes on using {target} with a token of its own. `{remedy}` ends that."
