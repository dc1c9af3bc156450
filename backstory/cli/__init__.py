"""The command line. Each command's module is imported only when it runs, so that start-up stays quick."""

from pkgutil import resolve_name
from typing import Any

import click

from backstory.common.version import VERSION
from backstory.errors import BackstoryError

COMMANDS = {
    "up": "server.up:up",
    "service": "server.service:service",
    "login": "login:login",
    "logout": "login:logout",
    "import": "importing:import_transcripts",
    "connect": "connect:connect",
    "search": "daily.search:search",
    "sessions": "daily.sessions:sessions",
    "show": "daily.sessions:show",
    "why": "daily.why:why",
    "share": "daily.sharing:share",
    "unshare": "daily.sharing:unshare",
    "projects": "daily.projects:projects",
    "remember": "daily.memories:remember",
    "memories": "daily.memories:memories",
    "brief": "daily.brief:brief",
    "promotions": "daily.promotions:promotions",
    "maintain": "daily.maintain:maintain",
    "export": "daily.export:export",
    "erase": "daily.erase:erase",
    "open": "daily.console:open_console",
    "redact": "daily.redact:redact",
    "status": "daily.status:status",
    "doctor": "doctor:doctor",
    "uninstall": "uninstall:uninstall",
    "jobs": "daily.status:jobs",
    "index": "daily.index:index",
    "mcp": "daily.mcp:mcp",
    "hook": "connect:hook",
    "api": "server.roles:api",
    "worker": "server.roles:worker",
    "beat": "server.roles:beat",
    "flower": "server.roles:flower",
    "migrate": "server.roles:migrate",
    "embed": "server.embed:embed",
    "archive": "server.archive:archive",
    "token": "server.token:token",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if COMMANDS[cmd_name].startswith("server."):
            from backstory.cli.client_only import server_is_installed, stand_in

            if not server_is_installed():
                return stand_in(cmd_name)
        command: click.Command = resolve_name(f"{__name__}.{COMMANDS[cmd_name]}")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BackstoryError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def cli() -> None:
    """Durable memory for AI agents. Start with `backstory up`."""
