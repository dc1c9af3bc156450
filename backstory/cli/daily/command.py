"""What the daily commands have in common: a client, `--json`, and how a project or a time is named."""

import json
import sys
from collections.abc import Callable, Iterable
from datetime import datetime, time
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from backstory.cli.daily.terminal import Note, hint, plain
from backstory.client import Client
from backstory.common.moments import SPELLINGS, read_moment
from backstory.errors import BackstoryError, Refused
from backstory.machine.projects import place_of

JOB_SECONDS = 30
LONG_JOB_SECONDS = 3600
UNKNOWN_TOKEN = "The server does not know this token. Check BACKSTORY_TOKEN, or run `backstory login` with a new one."

Command = TypeVar("Command", bound=Callable[..., Any])
Item = TypeVar("Item")


class Report(NamedTuple):
    """What a command has to say, both ways. Only one is consumed, so they may share an iterator."""

    data: object
    lines: Iterable[str]
    exit_code: int = 0


def reports(command: Callable[..., Report]) -> Callable[..., None]:
    """Give the command a client, and print its report."""

    @click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
    @wraps(command)
    def run(as_json: bool, **options: Any) -> None:
        try:
            with Client(retries=2, job_timeout=JOB_SECONDS) as client:
                report = command(client, **options)
                for line in [json.dumps(report.data, default=list)] if as_json else report.lines:
                    click.echo(line, err=isinstance(line, Note))
        except BackstoryError as error:
            unknown = isinstance(error, Refused) and error.error_class == "unauthenticated"
            message = UNKNOWN_TOKEN if unknown else plain(error)
            raise click.ClickException(message) from None
        if report.exit_code:
            sys.exit(report.exit_code)

    return run


class GroupWithDefault(click.Group):
    """Without a subcommand, it runs the one that was added first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Name(click.ParamType[str]):
    """Not blank: an unset shell variable must not turn a narrow request into a wide one."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value if value.strip() else self.fail("it is empty.", param, ctx)


class Project(Name):
    name = "id"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return current_project() if value == "." else super().convert(value, param, ctx)


class ChangedFile(Name):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        """The server knows a whole path or its tail, and `..` is part of neither."""
        return str(Path(value).resolve()) if ".." in Path(value).parts else super().convert(value, param, ctx)


class Zone(Name):
    name = "zone"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return ZoneInfo(value).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            self.fail("give an IANA name, such as Asia/Tokyo.", param, ctx)


class Moment(click.ParamType[datetime]):
    """In the zone of `--time-zone`, or else this machine's. A whole day means `time_of_day` on it."""

    name = "when"

    def __init__(self, time_of_day: time) -> None:
        self.time_of_day = time_of_day

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        zone = ctx.params.get("time_zone") if ctx else None
        try:
            return read_moment(value, ZoneInfo(zone) if isinstance(zone, str) else None, self.time_of_day)
        except ValueError:
            self.fail(f"give {SPELLINGS}.", param, ctx)


def session_filters(command: Command) -> Command:
    """The options that `search` and `sessions` share."""
    options = (
        project_option("Only this project; `.` is this folder's. May be repeated. Default: all.", multiple=True),
        click.option("--since", type=Moment(time.min), help=f"From then on: {SPELLINGS}."),
        click.option("--until", type=Moment(time.max), help="Up to then."),
        click.option("--time-zone", type=Zone(), is_eager=True, help="Whose days are meant. Default: this machine's."),
        click.option("--owner", type=Name(), metavar="NAME", help="Only this person's sessions; `me` is you."),
        click.option("--branch", type=Name(), metavar="NAME", help="Only sessions that worked on this branch."),
        click.option(
            "--file", type=ChangedFile(), metavar="PATH", help="Only sessions that changed it; a path's tail will do."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def current_project() -> str:
    if (place := place_of(str(Path.cwd()))) is None:
        raise BackstoryError("This folder has opted out (see `backstory projects`). Name a project with --project.")
    if place.join:
        click.echo(hint(place.join.advice), err=True)
    return place.project


def project_option(help_text: str, *, multiple: bool = False) -> Callable[[Command], Command]:
    name = "projects" if multiple else "project"
    return click.option("-p", "--project", name, type=Project(), multiple=multiple, help=help_text)


def scope_options(default: str) -> Callable[[Command], Command]:
    """`--scope` and `--project`, which `chosen_scope` puts together."""
    scope = click.option("--scope", type=Name(), help=f"project, project:ID, user or org. Default: {default}.")
    return lambda command: scope(project_option("Short for --scope project:ID; `.` is this folder's.")(command))


def chosen_scope(scope: str | None, project: str | None) -> str | None:
    if project and scope not in (None, "project"):
        raise click.UsageError("--project and --scope name different scopes; give one of them.")
    return f"project:{project or current_project()}" if project or scope == "project" else scope


def scope_or_here(scope: str | None, project: str | None) -> str:
    return chosen_scope(scope, project) or f"project:{current_project()}"


def limit_option(default: int, most: int | None = None) -> Callable[[Command], Command]:
    kind, note = (click.IntRange(1, most), "") if most else (click.IntRange(0), "; 0 for all")
    return click.option("-n", "--limit", type=kind, default=default, show_default=True, help=f"How many to show{note}.")


def first(listing: Callable[..., Iterable[Item]], limit: int) -> tuple[list[Item], list[Note]]:
    """The start of a listing, and a note if there is more."""
    items = list(listing(limit=limit + 1 if limit else None))
    if limit and len(items) > limit:
        return items[:limit], [hint("There are more: raise --limit, or give 0 for all.")]
    return items, []


def text_from(words: Iterable[str]) -> str:
    """The arguments as one text, or stdin for `-`."""
    text = " ".join(words)
    if text != "-":
        return text
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise BackstoryError("stdin is not UTF-8 text.") from None


yes_option = click.option("-y", "--yes", is_flag=True, help="Don't ask first.")


def confirm(question: str, details: Iterable[str] = (), *, yes: bool) -> None:
    """Ask a person at a terminal. A script has said what it wants."""
    if not yes and sys.stdin.isatty():
        for line in details:
            click.echo(line, err=True)
        click.confirm(plain(question), abort=True, err=True)
