"""`backstory export`."""

from collections import defaultdict
from itertools import chain
from pathlib import Path

import click

from backstory.cli.daily.command import Report, chosen_scope, reports, scope_options
from backstory.cli.daily.terminal import hint, table
from backstory.client import Client
from backstory.client.answers import Grant
from backstory.common import mirror
from backstory.common.counting import counted
from backstory.errors import BackstoryError
from backstory.importing.exporting import FILE_NAME, may_export_users, write_export


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="backstory-export")
@scope_options("all")
@click.option("--sessions", is_flag=True, help="Write the sessions and memories that you see, for `import` to read.")
@reports
def export(client: Client, folder: Path, scope: str | None, project: str | None, sessions: bool) -> Report:
    """Write live memories as Markdown, a folder for each scope; or, with --sessions, everything into one file.

    FOLDER is ./backstory-export unless given. Run again, it removes the files of memories that are gone, and leaves
    every other file alone.
    """
    folder = folder.expanduser().absolute()
    if sessions and (scope or project):
        raise click.UsageError("--sessions writes everything, so it takes no --scope or --project.")
    try:
        return _everything(client, folder) if sessions else _markdown(client, folder, chosen_scope(scope, project))
    except OSError as error:
        raise BackstoryError(f"Can't write to {folder}: {error}") from None


def _everything(client: Client, folder: Path) -> Report:
    counts, file = write_export(client, folder), folder / FILE_NAME
    sessions, records, memories = counts["session"], counts["event"], counts["memory"]
    lines = [
        f"Exported {counted(sessions, 'session')}, {counted(records, 'record')} and "
        f"{counted(memories, 'memory', 'memories')} to {file}.",
        hint("It holds your private sessions too. `backstory import` reads it back."),
    ]
    if users := counts["end_user"]:
        lines.append(hint(f"It also holds all that your application has of {counted(users, 'end user')}."))
    elif "delegate" in (grant := client.whoami())["roles"] and not may_export_users(grant):
        lines.append(hint("End users are left out. To export them, the token needs the admin role too."))
    answer = {"file": str(file), "sessions": sessions, "records": records, "memories": memories, "end_users": users}
    return Report(answer, lines)


def _markdown(client: Client, folder: Path, scope: str | None) -> Report:
    scopes = _export(client, folder, scope)
    rows = [(counts["written"], counts["removed"], name) for name, counts in scopes.items()]
    total = counted(sum(counts["written"] for counts in scopes.values()), "memory", "memories")
    lines = chain(table(["WRITTEN", "REMOVED", "FOLDER"], rows), [hint(f"Exported {total} to {folder}.")])
    return Report({"folder": str(folder), "scopes": scopes}, lines)


def _export(client: Client, root: Path, scope: str | None) -> dict[str, dict[str, int]]:
    grant = client.whoami()
    written: defaultdict[Path, set[str]] = defaultdict(set)
    for memory in client.memories(scope):
        folder = root / mirror.scope_folder(memory["scope"], grant["principal"])
        if folder not in written:
            folder.mkdir(parents=True, exist_ok=True)
        mirror.write_memory(folder, memory)
        written[folder].add(memory["uid"])
    # Only now that the listing is complete is a missing memory known to be gone. Its whole scope may be.
    earlier = [root / mirror.scope_folder(scope, grant["principal"])] if scope else _folders_within(grant, root)
    return {
        folder.name: {
            "written": len(written[folder]),
            "removed": mirror.remove_memories(folder, mirror.mirrored_uids(folder) - written[folder]),
        }
        for folder in sorted({*written, *filter(mirror.mirrored_uids, earlier)})
    }


def _folders_within(grant: Grant, root: Path) -> list[Path]:
    """The folders of the scopes that this grant can list. Of any other, it can't tell what is gone."""
    scopes = ["user", "org", *(f"project:{project}" for project in grant["projects"])]
    ours = [root / mirror.scope_folder(scope, grant["principal"]) for scope in scopes]
    return ours + (list(root.glob("project-*")) if "*" in grant["projects"] else [])
