"""Brings the whole stack up in one home, and keeps it running."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psycopg

from service.foundation.settings import Settings
from service.index.embedder import EmbedderError
from service.index.embedders import Embedders
from service.index.local_model import fetch, find_on_disk
from service.jobs.queues import Queue
from workers.embedded.ports import Port
from workers.embedded.servers import Servers, socket_folder
from workers.processes import call_in_child, release_free_memory
from workers.spawning import afresh, must_spawn
from workers.supervisor import Child, Supervisor

GRACE_SECS = 8  # a job that is cut short runs again after the next start


def run_stack(
    home: Path,
    settings: Settings,
    *,
    flower_login: str | None,
    report: Callable[[str], object],
    on_ready: Callable[[Settings], None],
) -> None:
    """Run until a stop signal. `on_ready` gets the settings, completed with the embedded servers' URLs."""
    api_port = Port(settings.host, settings.port, "--port")
    flower_port = Port(settings.host, settings.flower_port, "BACKSTORY_FLOWER_PORT")
    logs = home / "logs"
    logs.mkdir(mode=0o700, exist_ok=True)
    supervisor = Supervisor(report, grace_secs=GRACE_SECS, folder=logs)
    with socket_folder(home) as sockets, supervisor.running():
        # Only now, since on a Mac a killed stack's API holds the port until the supervisor has cleared it.
        api_port.require_free()
        if flower_login:
            flower_port.require_free()
        servers = Servers.needed_by(settings, home, sockets)
        settings = servers.complete(settings)
        servers.start(supervisor, report)

        # Imported while Postgres starts, and before the roles are forked, so that they all share one copy.
        from service.runtime import Runtime
        from workers import roles
        from workers.app import create_celery
        from workers.embedded.readiness import require_broker, wait_for_pools

        runtime = Runtime(settings)
        celery = create_celery(runtime)
        has_model = not settings.provider and _fetch_model(settings.local_model, report)
        if not must_spawn():
            roles.preload_stack()
            if has_model:
                runtime.part(Embedders).load_before_forking()
                release_free_memory()
        servers.wait(supervisor)
        require_broker(runtime)
        _create_extension(settings.catalog)
        runtime.catalog.prepare()

        api_port.require_free()  # again, since a first start may have taken minutes
        api = Child("api", roles.api_role(runtime, sockets))
        pools = roles.worker_pools(celery, list(Queue))
        for child in (api, *pools.values(), Child("beat", afresh(partial(roles.run_beat, celery)))):
            supervisor.start(child)
        wait_for_pools(supervisor, runtime, pools)
        supervisor.wait_until(partial(api_port.is_served_by, api, "/healthz"), "The API didn't answer", api)
        if flower_login:
            flower_port.require_free()
            flower = Child("flower", afresh(partial(roles.run_flower, celery, settings, flower_login)))
            supervisor.start(flower)
            is_served = partial(flower_port.is_served_by, flower, "/healthcheck")
            supervisor.wait_until(is_served, "Flower didn't answer", flower)
        on_ready(settings)
        supervisor.watch()


def _create_extension(catalog: str) -> None:
    # On an outside server we may lack the privilege. The catalog's own check then tells the user what to do.
    with contextlib.suppress(psycopg.Error), psycopg.connect(catalog, connect_timeout=5) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")


def _fetch_model(name: str, report: Callable[[str], object]) -> bool:
    if find_on_disk(name):
        return True
    report(f"Fetching the embedding model {name}")
    if not (fetched := call_in_child(afresh(partial(_download, name)))):
        report(f"Search goes by keywords alone until the model {name} can be loaded.")
    return fetched


def _download(name: str) -> None:
    try:
        fetch(name)
    except EmbedderError as error:
        print(f"Warning: {error}", file=sys.stderr)
        sys.exit(1)
