"""`backstory maintain`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import click

from backstory.cli.daily.command import (
    LONG_JOB_SECONDS,
    GroupWithDefault,
    Name,
    Report,
    chosen_scope,
    confirm,
    first,
    limit_option,
    reports,
    scope_options,
    scope_or_here,
    yes_option,
)
from backstory.cli.daily.terminal import facts, heading, hint, quoted, table, tally, warning, when
from backstory.client import Client
from backstory.client.answers import MaintenanceChange, MaintenanceReport, MaintenanceRun
from backstory.common.counting import counted
from backstory.presenting.wording import one_line, shortened

CHANGES_SHOWN = 30
MEMORY_CHARS = 200

run_argument = click.argument("run_id", metavar="RUN", type=Name())
fraction = click.FloatRange(0, 1)


@click.group(cls=GroupWithDefault)
def maintain() -> None:
    """Tidy a scope's memories, preview that, apply a preview, or take a run back.

    `backstory maintain --dry-run` previews a run on this folder's project. `maintain run --help` has the options.
    """


@maintain.command()
@scope_options("this folder's project")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--force", is_flag=True, help="Retire over a fifth of the scope if need be, and abstract every group.")
@click.option("--keep-from", type=fraction, help="Set aside new memories under this confidence.")
@click.option("--reinforce-by", type=fraction, help="The confidence that a restatement adds.")
@click.option("--abstractor", type=Name(), help="Sum up the memories about each entity, with this abstractor.")
@click.option("--abstraction-threshold", type=int, help="The smallest group to sum up.")
@click.option("--abstraction-target", type=int, help="The most abstractions of a group.")
@click.option("--retire-below", type=fraction, help="Retire memories whose confidence has decayed under this.")
@click.option("--retire-decay-k", type=float, help="How fast confidence decays, for --retire-below.")
@click.option("--collector", type=Name(), multiple=True, help="Sweep `decayed` or `duplicate`. May be repeated.")
@click.option("--collect-below", type=fraction, help="The confidence under which the collector finds decay.")
@click.option("--hard-delete", is_flag=True, help="Delete what is retired, beyond any undo.")
@yes_option
@limit_option(CHANGES_SHOWN)
@reports
def run(client: Client, scope: str | None, project: str | None, yes: bool, limit: int, **options: Any) -> Report:
    """Fold new memories in and, if asked, abstract and retire. This is the default."""
    scope = scope_or_here(scope, project)
    if options["hard_delete"] and not options["dry_run"]:
        confirm(f"Delete the decayed memories of {scope}? This can't be undone.", yes=yes)
    client.job_timeout = LONG_JOB_SECONDS
    done = client.maintain(scope, **options)
    return _report(client, done, limit)._replace(exit_code=int(done["state"] in ("stopped", "incomplete")))


@maintain.command()
@run_argument
@click.option("--force", is_flag=True, help="Retire over a fifth of the scope, if the preview does.")
@yes_option
@limit_option(CHANGES_SHOWN)
@reports
def apply(client: Client, run_id: str, force: bool, yes: bool, limit: int) -> Report:
    """Make those of a preview's changes that still hold, and no others."""
    preview = client.maintenance_run(run_id)
    if doomed := sum(actions.get("delete", 0) for actions in preview["counts"].values()):
        confirm(f"Delete {counted(doomed, 'memory', 'memories')} of {preview['scope']}? This can't be undone.", yes=yes)
    client.job_timeout = LONG_JOB_SECONDS
    return _report(client, client.apply_maintenance(run_id, force=force), limit)


@maintain.command()
@scope_options("all")
@limit_option(20)
@reports
def history(client: Client, scope: str | None, project: str | None, limit: int) -> Report:
    """List past runs, newest first."""
    runs, more = first(partial(client.maintenance_runs, chosen_scope(scope, project)), limit)
    rows = [
        (each["run_id"], when(each["started_at"]), each["state"], each["total"], _by(each), each["scope"])
        for each in runs
    ]
    lines = table(["RUN", "STARTED", "STATE", "CHANGES", "BY", "SCOPE"], rows)
    return Report({"runs": runs}, chain(lines, more if runs else [hint("No runs yet.")]))


@maintain.command()
@run_argument
@limit_option(CHANGES_SHOWN)
@reports
def show(client: Client, run_id: str, limit: int) -> Report:
    """Show what a run changed, and why."""
    return _report(client, client.maintenance_run(run_id), limit)


@maintain.command()
@run_argument
@limit_option(CHANGES_SHOWN)
@reports
def undo(client: Client, run_id: str, limit: int) -> Report:
    """Restore what a run changed, apart from what has changed since."""
    client.job_timeout = LONG_JOB_SECONDS
    return _report(client, client.undo_maintenance(run_id), limit)


def _report(client: Client, done: MaintenanceReport, limit: int) -> Report:
    changes = list(client.maintenance_changes(done["run_id"], limit=limit or None))
    summary = {name: value for name, value in done.items() if name != "next_cursor"}
    return Report({**summary, "changes": changes}, _described(done, changes))


def _by(done: MaintenanceRun) -> str:
    return done["started_by"] or "schedule"


def _described(done: MaintenanceRun, changes: Sequence[MaintenanceChange]) -> Iterator[str]:
    yield heading(done["run_id"], done["scope"], done["state"])
    yield from facts(
        started=f"{when(done['started_at'])} by {_by(done)}",
        **{stage: tally(actions) for stage, actions in done["counts"].items()},
        applies=done["preview"],
        skipped=done["skipped"] or None,
        undone=done["undo"] and f"{when(done['undone_at'])} by {done['undone_by']} ({tally(done['undo'])})",
    )
    for change in changes:
        yield from _change(change)
    if done["detail"]:
        yield warning(done["detail"])
    shown = sum(change["state"] != "skipped" for change in changes)
    if changes and done["total"] > shown:
        rest = counted(done["total"] - shown, "more change")
        yield hint(f"{rest}: backstory maintain show {done['run_id']} --limit 0")
    if not done["total"] and done["state"] != "running":
        yield hint("Nothing was changed." if done["skipped"] else "There was nothing to change.")
    elif done["applied_as"]:
        yield hint(f"It was applied as {done['applied_as']}.")
    elif done["state"] in ("previewed", "stopped"):
        force = " --force" if done["state"] == "stopped" else ""
        yield hint("This was a dry run. Nothing changed." if done["dry_run"] else "Nothing changed.")
        yield hint(f"To make these changes: backstory maintain apply {done['run_id']}{force}")
    elif done["state"] in ("applied", "incomplete"):
        yield hint(f"To take it back: backstory maintain undo {done['run_id']}")


def _change(change: MaintenanceChange) -> Iterator[str]:
    state = {"undone": "undone", "left_alone": "left alone", "skipped": "skipped: no longer holds"}.get(change["state"])
    yield "\n" + heading(change["action"].replace("_", " "), change["uid"], change["reason"], state and f"[{state}]")
    if change["content"]:
        yield quoted(shortened(one_line(change["content"]), MEMORY_CHARS))
    if change["target_content"]:
        yield quoted(f"with {change['target']}: {shortened(one_line(change['target_content']), MEMORY_CHARS)}")
