"""One role each, for containers and clusters.

Each command imports the server only once its settings have passed, which keeps `--help` and refusals quick.
"""

from pathlib import Path

import click

from backstory.cli.server.credentials import flower_login
from backstory.cli.server.environment import one_line_errors, server_settings, start_runtime
from service.foundation.errors import DependencyUnavailable
from service.jobs.queues import Queue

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


@click.command()
@one_line_errors()
def api() -> None:
    """Serve the HTTP API."""
    runtime = start_runtime(server_settings(("catalog", "broker", "objects", "tokens")))
    from workers import roles

    roles.prepare_if_reachable(runtime)
    roles.api_role(runtime)()


@click.command()
@click.option("--queues", metavar="A,B", callback=parse_queues, help="The queues to serve. Default: all.")
@click.option("--concurrency", type=click.IntRange(min=1), help="Processes in each queue's pool.")
@heartbeat_option
@one_line_errors()
def worker(queues: list[Queue], concurrency: int | None, heartbeat_file: Path | None) -> None:
    """Run background jobs, with a pool for each queue."""
    runtime = start_runtime(server_settings(("catalog", "broker", "objects")))
    from workers import roles
    from workers.app import create_celery

    roles.prepare_if_reachable(runtime)
    roles.run_workers(create_celery(runtime), queues, concurrency, heartbeat_file)


@click.command()
@heartbeat_option
@one_line_errors()
def beat(heartbeat_file: Path | None) -> None:
    """Schedule the periodic work. Run one."""
    runtime = start_runtime(server_settings(("catalog", "broker")))
    from workers import roles
    from workers.app import create_celery

    roles.prepare_if_reachable(runtime)
    roles.run_beat(create_celery(runtime), heartbeat_file)


@click.command()
@one_line_errors(OSError)
def flower() -> None:
    """Serve Flower, which shows the pools, queues and tasks."""
    settings = server_settings(("broker",), only=("catalog", "broker", "tokens", "flower_password"))
    login, hint = flower_login(settings)
    runtime = start_runtime(settings)
    from workers import roles
    from workers.app import create_celery

    click.echo(f"Starting Flower on port {settings.flower_port}. {hint}", err=True)
    roles.run_flower(create_celery(runtime), settings, login)


@click.command()
@one_line_errors()
def migrate() -> None:
    """Bring the database's schema up to date."""
    runtime = start_runtime(server_settings(("catalog",), only=("catalog",)))
    from service.catalog.connections import NOT_ANSWERING

    try:
        runtime.catalog.prepare()
    except DependencyUnavailable as outage:
        cause = "Postgres can't be reached, or refuses the login." if str(outage) == NOT_ANSWERING else outage
        raise click.ClickException(f"BACKSTORY_CATALOG: {cause}") from None
    click.echo("The schema is up to date.")
