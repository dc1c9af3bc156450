"""`backstory projects`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import click

from backstory.cli.daily.command import (
    LONG_JOB_SECONDS,
    GroupWithDefault,
    Name,
    Project,
    Report,
    confirm,
    reports,
    yes_option,
)
from backstory.cli.daily.terminal import hint, label, table, when
from backstory.client import Client
from backstory.common.counting import counted
from backstory.errors import BackstoryError
from backstory.importing.joins import catch_up, find_joins
from backstory.machine import opt_outs
from backstory.machine.folders import Folder
from backstory.machine.identity import open_joins
from backstory.machine.remotes import normalised_remote
from backstory.machine.settings_file import SETTINGS_FILE

json_option = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
target_argument = click.argument("target", metavar="[FOLDER|REMOTE]", type=Name(), default=".")


@click.group(cls=GroupWithDefault)
def projects() -> None:
    """List projects, join two, or keep one out."""


@projects.command("list")
@reports
def list_projects(client: Client) -> Report:
    """List the projects, and what this machine keeps out."""
    catch_up(client, client.whoami())
    found, excluded = client.projects(), opt_outs.opt_outs()
    ids = [project["project_id"] for project in found]
    joins = sorted({*find_joins(ids), *(join for join in open_joins() if join.old in ids)})
    rows = [
        (
            when(each["last_started_at"]),
            each["sessions"],
            each["private_sessions"],
            each["memories"],
            each["project_id"],
        )
        for each in found
    ]
    lines = [
        *table(["LAST USED", "SESSIONS", "PRIVATE", "MEMORIES", "PROJECT"], rows),
        *([] if found else [hint("No projects. `backstory import` brings sessions in.")]),
        *(label(f"Not captured: {opt_out.name}") for opt_out in excluded),
        *(hint(join.advice) for join in joins),
    ]
    return Report({"projects": found, "excluded": [each.name for each in excluded], "joins": joins}, lines)


@projects.command()
@click.argument("old", type=Project())
@click.argument("new", type=Project())
@yes_option
@reports
def merge(client: Client, old: str, new: str, yes: bool) -> Report:
    """Move the sessions and memories of the project OLD into NEW.

    Private sessions stay private. Whatever still names OLD then reaches NEW, which tokens have to name.
    """
    confirm(f"Everyone who has {new} will see what is shared in {old}. Merge them? This can't be undone.", yes=yes)
    merged = client.wait(client.merge_project.submit(old, new), LONG_JOB_SECONDS)
    catch_up(client, client.whoami())
    moved = f"{counted(merged['sessions'], 'session')} and {counted(merged['memories'], 'memory', 'memories')}"
    return Report(merged, [label(f"Moved {moved} from {old} into {merged['project_id']}.")])


@projects.command()
@target_argument
@json_option
def exclude(target: str, as_json: bool) -> None:
    """Stop capturing a folder or a remote, without a file in it.

    It holds for all that lies below, and for a repository's worktrees and other clones. The default is this folder.
    """
    names = opt_outs.exclude(_target(target))
    lines = [
        f"Nothing more is captured from {', '.join(names)}.",
        "What is stored stays until you `backstory erase` it.",
    ]
    _print({"excluded": names}, lines, as_json=as_json)


@projects.command()
@target_argument
@json_option
def include(target: str, as_json: bool) -> None:
    """Capture a folder or a remote again, after `exclude` or `capture = false`."""
    chosen = _target(target)
    for settings in chosen.settings() if isinstance(chosen, Folder) else ():
        if not settings.capture:
            raise BackstoryError(f"{settings.folder / SETTINGS_FILE} says `capture = false`. Take that out first.")
    if wider := opt_outs.wider_opt_out(chosen):
        raise BackstoryError(f"All of {wider} is excluded. Include that, and exclude what is to stay out.")
    names = opt_outs.include(chosen)
    lifted = f"{', '.join(names)} can be captured again. `backstory import` sends what was left out."
    _print({"included": names}, [lifted if names else f"{target} was not excluded."], as_json=as_json)


def _target(text: str) -> Folder | str:
    """A folder need not exist any more, but then only a full path tells it from a misspelling."""
    path = Path(text).expanduser()
    if path.is_dir() or path.is_absolute():
        return Folder(str(path.absolute()))
    if re.match(r"[A-Za-z]:[\\/]|\\\\", text):
        return Folder(text)
    if remote := normalised_remote(text):
        return remote
    if re.fullmatch(r"[\w-]+(\.[\w-]+)+(/[^/\s]+)*/?", text) or text in dict(opt_outs.opt_outs()):
        host_and_path = text.rstrip("/").removesuffix(".git")
        return text if text in dict(opt_outs.opt_outs()) else host_and_path.lower()
    raise click.BadParameter(f"{text} is neither a folder nor a remote, such as git.example.com/acme/api.")


def _print(data: object, lines: Iterable[str], *, as_json: bool) -> None:
    click.echo(json.dumps(data) if as_json else "\n".join(map(label, lines)))
