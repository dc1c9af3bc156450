"""`backstory projects`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import click

from backstory.cli.daily.command import GroupWithDefault, Name
from backstory.cli.daily.terminal import label
from backstory.errors import BackstoryError
from backstory.machine import opt_outs
from backstory.machine.folders import Folder
from backstory.machine.remotes import normalised_remote
from backstory.machine.settings_file import SETTINGS_FILE

json_option = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
target_argument = click.argument("target", metavar="[FOLDER|REMOTE]", type=Name(), default=".")


@click.group(cls=GroupWithDefault)
def projects() -> None:
    """List projects, join two, or keep one out."""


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
