"""`backstory index`."""

from collections.abc import Iterator

import click

from backstory.cli.daily.command import GroupWithDefault, Name, Report, confirm, reports, yes_option
from backstory.cli.daily.terminal import facts, heading, is_terminal, label, table
from backstory.client import Client
from backstory.client.answers import Generation, IndexCoverage
from backstory.errors import BackstoryError

BAR_WIDTH = 20

name_argument = click.argument("name", required=False, type=Name())


@click.group(cls=GroupWithDefault)
def index() -> None:
    """Look after the generations of vectors.

    NAME may be left out while there is only one generation.
    """


@index.command("list")
@reports
def list_generations(client: Client) -> Report:
    """List the generations, with their coverage. This is the default."""
    return _listed(client.generations())


@index.command()
@name_argument
@reports
def status(client: Client, name: str | None) -> Report:
    """Describe each generation, and the passages that it could not embed."""
    generations = [each for each in client.generations() if name in (None, each["name"])]
    if name and not generations:
        raise BackstoryError(f"No generation is named {name}. `backstory index list` has their names.")
    return Report({"generations": generations}, ["\n\n".join("\n".join(_described(each)) for each in generations)])


@index.command()
@name_argument
@click.option("--waive", is_flag=True, help="Go ahead without the passages that the provider refuses.")
@reports
def activate(client: Client, name: str | None, waive: bool) -> Report:
    """Switch search to a generation whose coverage is complete."""
    return _listed(client.activate_generation(name or _only(client), waive=waive))


@index.command()
@name_argument
@reports
def pause(client: Client, name: str | None) -> Report:
    """Stop embedding for a generation."""
    return _listed(client.pause_generation(name or _only(client)))


@index.command()
@name_argument
@reports
def resume(client: Client, name: str | None) -> Report:
    """Go on embedding, and retry the passages that were refused."""
    return _listed(client.resume_generation(name or _only(client)))


@index.command()
@click.argument("name", type=Name())
@yes_option
@reports
def drop(client: Client, name: str, yes: bool) -> Report:
    """Delete the vectors of a generation that is not active."""
    confirm(f"Drop {name}? To use it again, every passage must be embedded again.", yes=yes)
    return _listed(client.drop_generation(name))


@index.command()
@reports
def rebuild(client: Client) -> Report:
    """Remake passages, digests and lessons from the stored records. Search answers meanwhile."""
    return Report(client.rebuild_index(), ["Rebuilding, newest first. `backstory status` shows how much is left."])


def _only(client: Client) -> str:
    names = [generation["name"] for generation in client.generations()]
    if len(names) != 1:
        raise click.UsageError(label(f"Name a generation: {', '.join(names)}."))
    return names[0]


def _listed(generations: list[Generation]) -> Report:
    rows = [(each["name"], _state(each), _coverage(each["coverage"]), each["model"]) for each in generations]
    return Report({"generations": generations}, table(["GENERATION", "STATE", "COVERAGE", "MODEL"], rows))


def _state(generation: Generation) -> str:
    unfinished = generation["coverage"]["pending"] or generation["coverage"]["refused"]
    state = "active" if generation["active"] else "incomplete" if unfinished else "ready"
    return state + (", paused" if generation["paused"] else ", failing" if generation["error"] else "")


def _coverage(coverage: IndexCoverage) -> str:
    embedded, passages = coverage["embedded"], coverage["passages"]
    # Rounded down, so that only complete coverage looks complete.
    percent = 100 * embedded // passages if passages else 100
    bar = ("\u2588" * (percent * BAR_WIDTH // 100)).ljust(BAR_WIDTH, "\u2591") if is_terminal() else ""
    return f"{bar} {percent}% ({embedded:,} of {passages:,})"


def _described(generation: Generation) -> Iterator[str]:
    coverage = generation["coverage"]
    yield heading(generation["name"], _state(generation))
    yield from facts(
        coverage=_coverage(coverage),
        pending=coverage["pending"] or None,
        refused=coverage["refused"] or None,
        waived=coverage["waived"] or None,
        model=generation["model"],
        dimensions=generation["dimension"],
        provider=generation["url"] or "local",
        credential_in=generation["token_variable"],
        projects=", ".join(generation["projects"]),
        error=generation["error"],
    )
    failures = [
        (each["chunk_id"], each["attempts"], "waived" if each["waived"] else None, each["error"])
        for each in generation["failures"]
    ]
    yield from table(["PASSAGE", "TRIES", "WAIVED", "ERROR"], failures)
