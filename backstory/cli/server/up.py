"""`backstory up`."""

import contextlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from backstory.cli.server.credentials import flower_login
from backstory.cli.server.environment import become_server, one_line_errors, recordable, stack_settings
from backstory.client import Client
from backstory.common.durable import write_private
from backstory.errors import BackstoryError
from backstory.machine.home import (
    LOCK_FILE,
    LOGIN_FILE,
    STACK_FILE,
    StackFile,
    default_home,
    home_folder,
    read_stack_file,
)
from service.foundation.errors import DependencyUnavailable
from service.foundation.settings import Settings
from service.grants import Grant, Role
from service.grants.tokens import TokenFile

FIRST_CORPUS = "local"


def stack_options(command: Callable[..., None]) -> Callable[..., None]:
    folder = click.Path(file_okay=False, path_type=Path)
    home = click.option("--home", type=folder, help="The stack's folder (BACKSTORY_HOME).")
    port = click.option("--port", type=click.IntRange(1, 65535), help="The API's port. Default: 8790.")
    flower = click.option("--flower", is_flag=True, help="Also run Flower, to watch the workers.")
    return home(port(flower(command)))


@click.command()
@stack_options
def up(home: Path | None, port: int | None, flower: bool) -> None:
    """Run the whole stack here, until Ctrl-C."""
    home = (home.expanduser() if home else home_folder()).resolve()
    os.environ["BACKSTORY_HOME"] = str(home)
    settings = stack_settings(home, port)
    command = own_command()
    become_server()
    from workers.embedded.stack import run_stack
    from workers.supervisor import StartError

    with one_line_errors(StartError, DependencyUnavailable, OSError), exclusive_use(home):
        assert settings.tokens
        tokens = TokenFile(settings.tokens)
        tokens.list()  # a broken file stops us here, before anything has started
        for folder in (settings.objects, settings.export_root):
            if folder:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        login, flower_hint = flower_login(settings) if flower else (None, None)

        def on_ready(settings: Settings) -> None:
            url = local_url(settings.host, settings.port)
            stack = StackFile(url=url, token=first_token(tokens), settings=dict(recordable(settings)))
            write_private(home / STACK_FILE, json.dumps(stack, indent=2))
            links = [f"Console: {console_line(stack)}", f"API reference: {url}/docs", f"Logs: {home / 'logs'}"]
            if flower_hint:
                links.append(f"Flower: {local_url(settings.host, settings.flower_port)}  {flower_hint}")
            say(ready_message(url, links, home, command))

        run_stack(home, settings, flower_login=login, report=report, on_ready=on_ready)
    report("Backstory has stopped.")


def console_line(stack: StackFile) -> str:
    """A link signs in whoever reads it first, so only a person at a terminal gets one. Others may read a log."""
    if sys.stdout.isatty():
        with contextlib.suppress(BackstoryError), Client(stack["url"], stack["token"], retries=0) as client:
            return f"{client.console_link()}  (works once, for two minutes; then use `backstory open`)"
    return f"{stack['url']}  (`backstory open` signs you in)"


def ready_message(url: str, links: list[str], home: Path, command: str) -> str:
    setup = [] if home == default_home().resolve() else [f"export BACKSTORY_HOME={shlex.quote(str(home))}"]
    if command != "backstory":
        setup.append(f"alias backstory={shlex.quote(command)}")
    steps = [*setup, "backstory import", 'backstory search "what did we decide about ..."', "backstory connect"]
    if (home / LOGIN_FILE).exists():
        steps.insert(len(setup), "backstory logout  # or these go to the server that you are logged in to")
    lines = [f"Backstory is ready at {url}", *(f"  {link}" for link in links), "", "Next, in another terminal:"]
    ending = "Ctrl-C stops it. `backstory service install` keeps it running without a terminal."
    return "\n".join([*lines, *(f"  {step}" for step in steps), "", ending])


def own_command() -> str:
    """How to run this program from a shell that hasn't activated our environment."""
    script = Path(sys.argv[0]).absolute()
    if script.name != "backstory":
        return f"{shlex.quote(sys.executable)} -P -m backstory"
    found = shutil.which("backstory")
    return "backstory" if found and script.samefile(found) else shlex.quote(str(script))


@contextlib.contextmanager
def exclusive_use(home: Path) -> Iterator[None]:
    if not home.exists() or not any(home.iterdir()):
        home.mkdir(parents=True, exist_ok=True)
        # Under root, Postgres's user has to pass through. What is inside is private either way.
        home.chmod(0o711 if os.geteuid() == 0 else 0o700)
    # A POSIX lock, because children don't inherit one: it ends with this process.
    with (home / LOCK_FILE).open("ab") as lock:
        try:
            os.lockf(lock.fileno(), os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            where = f", at {stack['url']}" if (stack := read_stack_file()) else ""
            raise click.ClickException(f"Backstory is already running in {home}{where}.") from None
        yield


def first_token(tokens: TokenFile) -> str:
    """The token that local commands use: last time's if it still stands, or else a new one."""
    with contextlib.suppress(BackstoryError):
        if (stack := read_stack_file()) and tokens.find(stack["token"]):
            return stack["token"]
    try:
        return tokens.create(Grant(os.environ.get("USER") or "owner", FIRST_CORPUS, ("*",), frozenset(Role)))
    except OSError as error:
        report(f"Warning: can't add a first token to {tokens.path} ({error.strerror}); set BACKSTORY_TOKEN.")
        return ""


def local_url(host: str, port: int) -> str:
    from workers.embedded.ports import reachable_host

    host = reachable_host(host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def say(message: str, *, err: bool = False) -> None:
    with contextlib.suppress(OSError):  # a reader that has gone away is no reason to stop
        click.echo(message, err=err)


def report(message: str) -> None:
    say(message, err=True)
