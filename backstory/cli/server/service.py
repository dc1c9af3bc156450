"""`backstory service`."""

import os
import sys
from pathlib import Path

import click

from backstory.cli.server.environment import stack_settings
from backstory.cli.server.up import stack_options
from backstory.machine.autostart import service_manager
from backstory.machine.home import home_folder, stack_is_running
from service.foundation.settings import Settings, named_settings

# A service inherits nothing from the shell. These decide how downloads and providers are reached, and what is cached.
CARRIED_PREFIXES = ("HF_", "RATTLER_", "SSL_CERT_")
CARRIED = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "XDG_CACHE_HOME", "PYTHONPATH"}
PATH_SETTINGS = ("catalog", "objects", "tokens", "export_root", "local_model")


@click.group()
def service() -> None:
    """Run the stack from login on, with no terminal."""


@service.command()
@stack_options
def install(home: Path | None, port: int | None, flower: bool) -> None:
    """Start `backstory up` now and at each login, with this shell's settings."""
    home = (home.expanduser() if home else home_folder()).resolve()
    os.environ["BACKSTORY_HOME"] = str(home)
    settings = stack_settings(home, port)
    command = [sys.executable, "-P", "-m", "backstory", "up", "--home", str(home), "--port", str(settings.port)]
    manager = service_manager()
    runs_in_a_terminal = stack_is_running() and not (manager.is_installed() and manager.is_running())
    manager.install([*command, "--flower"] if flower else command, carried_environment(settings))
    click.echo(f"Installed {manager.definition}. From now on {manager.name} runs Backstory whenever you are logged in.")
    if runs_in_a_terminal:
        click.echo("`backstory up` is running already. Stop that with Ctrl-C, and the service takes over.")
    else:
        click.echo(f"It is starting, as `backstory status` will show. Its output is in {manager.log}")


@service.command()
def uninstall() -> None:
    """Stop the service and remove it. The data stays."""
    removed = service_manager().uninstall()
    click.echo("The service is stopped and removed. Your data stays." if removed else "No service is installed.")


@service.command()
def status() -> None:
    """Say whether the service is running. If not, the exit status is 1."""
    manager = service_manager()
    if not manager.is_installed():
        click.echo("The service is not installed. `backstory service install` adds it.")
        sys.exit(1)
    running = manager.is_running()
    click.echo(f"The service is installed, {'and' if running else 'but not'} running under {manager.name}.")
    click.echo(f"  Defined in {manager.definition}\n  Output in {manager.log}")
    if not running:
        click.echo("Its output says why. `backstory service install` starts it again.")
        sys.exit(1)


def carried_environment(settings: Settings) -> dict[str, str]:
    carried = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in CARRIED or name.startswith(CARRIED_PREFIXES)
    }
    for name, variable in named_settings(os.environ).items():
        # The service starts in another folder, so it gets each path in full.
        carried[variable] = str(getattr(settings, name)) if name in PATH_SETTINGS else os.environ[variable]
    if settings.provider:
        carried[settings.provider.token_variable] = os.environ[settings.provider.token_variable]
    return carried
