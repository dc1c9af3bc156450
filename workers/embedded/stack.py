"""Brings the whole stack up in one home, and keeps it running."""

import contextlib
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psycopg

from service.foundation.settings import Settings
from service.index.embedders import Embedders
from workers.embedded.ports import Port
from workers.embedded.servers import Servers, socket_folder
from workers.processes import call_in_child, release_free_memory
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
    api_port.require_free()
    if flower_login:
        flower_port.require_free()
    logs = home / "logs"
    logs.mkdir(mode=0o700, exist_ok=True)
    supervisor = Supervisor(report, grace_secs=GRACE_SECS, folder=logs)
    with socket_folder(home) as sockets, supervisor.running():
        servers = Servers.needed_by(settings, home, sockets)
        settings = servers.complete(settings)
        servers.start(supervisor, report)

        # Imported while Postgres starts, and before the roles are forked, so that they all share one copy.
        from service.runtime import Runtime
        from workers import roles

        runtime = Runtime(settings)
        celery = roles.new_celery(runtime)
        roles.preload_stack()
        if not settings.provider and _fetch_model(settings.local_model, report):
            runtime.part(Embedders).load_before_forking()
            release_free_memory()
        servers.wait(supervisor)
        _create_extension(settings.catalog)
        runtime.catalog.prepare()

        api_port.require_free()  # again, since a first start may have taken minutes
        api = Child("api", partial(roles.run_api, runtime, sockets))
        for child in (api, *roles.background_children(celery)):
            supervisor.start(child)
        supervisor.wait_until(partial(api_port.is_served_by, api, "/healthz"), "The API")
        if flower_login:
            flower_port.require_free()
            supervisor.start(flower := Child("flower", partial(roles.run_flower, celery, settings, flower_login)))
            supervisor.wait_until(partial(flower_port.is_served_by, flower, "/healthcheck"), "Flower")
        on_ready(settings)
        supervisor.watch()


def _create_extension(catalog: str) -> None:
    # On an outside server we may lack the privilege. The catalog's own check then tells the user what to do.
    with contextlib.suppress(psycopg.Error), psycopg.connect(catalog, connect_timeout=5) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")


def _fetch_model(name: str, report: Callable[[str], object]) -> bool:
    from service.index.embedder import EmbedderError
    from service.index.local_model import fetch

    def download() -> None:
        # Said only after a pause, because a model that is cached is found at once, and nothing is fetched.
        threading.Timer(0.5, report, [f"Fetching the embedding model {name}"]).start()
        try:
            fetch(name)
        except EmbedderError as error:
            report(f"Warning: {error}")
            sys.exit(1)

    if not (fetched := call_in_child(download)):
        report(f"Search goes by keywords alone until the model {name} can be loaded.")
    return fetched
