"""One role each, for containers and clusters."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from backstory.cli.server.credentials import flower_login
from backstory.cli.server.environment import become_server, one_line_errors, server_settings
from service.jobs.queues import Queue
from service.settings import Settings

if TYPE_CHECKING:
    from service.runtime import Runtime

heartbeat_option = click.option(
    "--heartbeat-file",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="Touch this file every few seconds while Redis answers, for a health check.",
)


def parse_queues(context: click.Context, parameter: click.Parameter, names: str | None) -> list[Queue]:
    if names is None:
        return list(Queue)
    try:
        return list(dict.fromkeys(Queue(name.strip()) for name in names.split(",")))
    except ValueError:
        known = ", ".join(Queue)
        raise click.BadParameter(f"{names!r} is not a comma-separated list of: {known}.") from None


def new_runtime(settings: Settings) -> "Runtime":
    become_server()
    from service.runtime import Runtime

    return Runtime(settings)


def prepared_runtime(settings: Settings) -> "Runtime":
    runtime = new_runtime(settings)
    from workers.roles import prepare_if_reachable

    with one_line_errors():
        prepare_if_reachable(runtime)
    return runtime


@click.command()
def api() -> None:
    """Serve the HTTP API."""
    runtime = prepared_runtime(server_settings(("catalog", "broker", "objects", "tokens")))
    from workers.roles import run_api

    with one_line_errors():
        run_api(runtime)


@click.command()
@click.option("--queues", metavar="A,B", callback=parse_queues, help="The queues to serve. Default: all.")
@click.option("--concurrency", type=click.IntRange(min=1), help="Processes in each queue's pool.")
@heartbeat_option
def worker(queues: list[Queue], concurrency: int | None, heartbeat_file: Path | None) -> None:
    """Run background jobs, with a pool for each queue."""
    runtime = prepared_runtime(server_settings(("catalog", "broker", "objects")))
    from workers.roles import run_workers

    run_workers(runtime, queues, concurrency, heartbeat_file)


@click.command()
@heartbeat_option
def beat(heartbeat_file: Path | None) -> None:
    """Schedule the periodic work. Run one."""
    runtime = prepared_runtime(server_settings(("catalog", "broker")))
    from workers.roles import run_beat

    run_beat(runtime, heartbeat_file)


@click.command()
def flower() -> None:
    """Serve Flower, which shows the pools, queues and tasks."""
    settings = server_settings(("broker",), only=("catalog", "broker", "tokens", "flower_password"))
    login, hint = flower_login(settings)
    runtime = new_runtime(settings)
    from workers.roles import run_flower

    click.echo(f"Flower is on port {settings.flower_port}. {hint}", err=True)
    with one_line_errors(OSError):
        run_flower(runtime, login)


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    runtime = new_runtime(server_settings(("catalog",), only=("catalog",)))
    from service.errors import DependencyUnavailable

    with one_line_errors():
        try:
            runtime.catalog.prepare()
        except DependencyUnavailable:
            raise click.ClickException("BACKSTORY_CATALOG: Postgres can't be reached, or refuses the login.") from None
    click.echo("The schema is up to date.")
