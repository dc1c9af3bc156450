"""Where the server commands get their settings, and how they fail."""

import contextlib
import os
import resource
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from backstory.machine.home import read_stack_file, stack_is_running
from service.foundation.settings import PREFIX, Settings, SettingsError, load_settings, named_settings

if TYPE_CHECKING:
    from service.runtime import Runtime

# Left out of stack.json: another role must not inherit the stack's ports, and no provider's credential is written down.
NOT_RECORDED = {"host", "port", "flower_port", "embed_token", "chat_token"}
OPEN_FILES = 4096


@contextlib.contextmanager
def one_line_errors(*kinds: type[Exception]) -> Iterator[None]:
    kinds = (SettingsError, *kinds)
    try:
        yield
    except kinds as error:
        raise click.ClickException(str(error)) from None


def server_settings(required: tuple[str, ...] = (), *, only: tuple[str, ...] | None = None) -> Settings:
    """The environment's settings, completed from the stack that `up` runs, unless they name another catalog.

    `only` limits what is taken from the stack, so that a command needs no provider's credential that it won't use.
    """
    with one_line_errors():
        environ = dict(os.environ)
        named = named_settings(environ)
        catalog = environ[named["catalog"]].strip() if "catalog" in named else None
        if catalog and "://" not in catalog:
            catalog = environ[named["catalog"]] = _embedded_catalog(catalog)
        stack = read_stack_file() if stack_is_running() else None
        if stack and catalog in (None, stack["settings"][f"{PREFIX}CATALOG"]):
            for variable, value in stack["settings"].items():
                name = variable.removeprefix(PREFIX).lower()
                if name not in named and (only is None or name in only):
                    environ[variable] = value
        return load_settings(environ, required=required)


def stack_settings(home: Path, port: int | None) -> Settings:
    """The environment's settings, with the defaults of `up`."""
    with one_line_errors():
        named = named_settings(os.environ)
        defaults = {
            "host": "127.0.0.1",
            "objects": home / "objects",
            "tokens": home / "tokens.json",
            "export_root": home / "exports",
        }
        environ = {PREFIX + name.upper(): str(value) for name, value in defaults.items() if name not in named}
        settings = load_settings({name: value for name, value in os.environ.items() if name not in environ} | environ)
        if settings.catalog and "://" not in settings.catalog:
            settings = replace(settings, catalog=str(Path(settings.catalog).expanduser().absolute()))
        return replace(settings, port=port or settings.port)


def recordable(settings: Settings) -> Mapping[str, str]:
    """The variables that give another command the same settings, from any folder."""
    values = {name: settings.environ[variable] for name, variable in named_settings(settings.environ).items()}
    for name in ("catalog", "broker", "objects", "tokens", "export_root", "local_model"):
        values[name] = str(getattr(settings, name))
    return {PREFIX + name.upper(): value for name, value in values.items() if name not in NOT_RECORDED}


def become_server() -> None:
    """Call once the settings are read, and before the server is imported."""
    # Celery and gunicorn import from the working folder, where a user's own tasks.py may be.
    os.chdir("/")
    # Celery lets these override its configuration, and they are meant for the user's own application.
    for variable in [name for name in os.environ if name.startswith(("CELERY_", "DJANGO_SETTINGS_MODULE"))]:
        del os.environ[variable]
    # Many processes share the cores, and NumPy's products here are too small to gain from threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _allow_open_files()

    from service.foundation.logs import configure_logging

    configure_logging()


def start_runtime(settings: Settings) -> "Runtime":
    become_server()
    from service.runtime import Runtime

    return Runtime(settings)


def _allow_open_files() -> None:
    """A Mac starts a process with room for 256, and the API holds up to 900 connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _embedded_catalog(folder: str) -> str:
    from workers.embedded.postgres import EmbeddedPostgres

    database = EmbeddedPostgres(Path(folder).expanduser().absolute())
    database.check_folder()
    if url := database.running_url():
        return url
    raise SettingsError(
        f"{PREFIX}CATALOG: no Postgres is running in {database.folder}. "
        "Start it with `backstory up`, or give a postgresql:// URL."
    )
