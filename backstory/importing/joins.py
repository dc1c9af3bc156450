"""Finds projects on a server whose folders or remotes go by another id on this machine."""

from collections.abc import Iterable

from backstory.client import Client
from backstory.client.answers import Grant
from backstory.machine.identity import Join, adopt, note_join
from backstory.machine.notes import Notes
from backstory.machine.projects import successor_of


def find_joins(project_ids: Iterable[str]) -> list[Join]:
    """From then on, a session in such a folder is told how to join the two."""
    joins = [Join(old, new) for old in project_ids if (new := successor_of(old))]
    for join in joins:
        note_join(join)
    return joins


def catch_up(client: Client, grant: Grant) -> None:
    """Take up what the server has merged. The first time, also look for changes that this machine didn't witness."""
    for join in (Join(*merge) for merge in grant["merged_projects"].items()):
        if not Notes("adopted").get(ascii(join)):
            adopt(join)
            Notes("adopted").jot(ascii(join), True)
    server = ascii([grant["catalog_id"], grant["corpus"], grant["principal"]])
    if "read" in grant["roles"] and not Notes("servers").get(server):
        find_joins(project["project_id"] for project in client.projects())
        Notes("servers").jot(server, True)
