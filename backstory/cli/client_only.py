"""What becomes of the server's commands where only `backstory-client` is installed."""

from importlib.metadata import distributions

import click


def server_is_installed() -> bool:
    # Asked of the installer's records, since an application may well have a `service` or `workers` of its own.
    return any(distributions(name="backstory"))


def stand_in(name: str) -> click.Command:
    explanation = (
        f"`backstory {name}` needs the server, and only backstory-client is installed here. Run "
        "`pip uninstall backstory-client`, then install the full package, backstory, from the same URL without "
        "#subdirectory=client. To use a server that runs elsewhere, run `backstory login URL`."
    )

    @click.command(
        name,
        help=explanation,
        short_help="Needs the server, which is not installed.",
        context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    )
    def refuse() -> None:
        raise click.ClickException(explanation)

    return refuse
