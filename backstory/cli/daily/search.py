"""`backstory search`."""

from collections.abc import Iterator
from typing import Any

import click

from backstory.cli.daily.command import Name, Report, limit_option, reports, session_filters
from backstory.cli.daily.matches import passage
from backstory.cli.daily.terminal import INDENT, heading, hint, quoted, style, warning, when
from backstory.client import Client
from backstory.client.answers import Hit, SearchAnswer, Status
from backstory.presenting.citations import format_citation
from backstory.presenting.wording import caveats, shortened

TITLE_CHARS = 50


@click.command()
@click.argument("query", nargs=-1, required=True)
@session_filters
@click.option("--role", type=click.Choice(["user", "assistant", "tool"]), help="Only what they said.")
@click.option(
    "--exclude-session",
    "--exclude-sessions",
    "exclude_sessions",
    type=Name(),
    metavar="UID",
    multiple=True,
    help="Not this session. May be repeated.",
)
@click.option(
    "--automated/--no-automated", default=None, help="Only the sessions that a script drove, or only people's."
)
@click.option("--session", "session_uid", type=Name(), metavar="UID", help="Only this session.")
@click.option("--kind", type=click.Choice(["turn", "tool"]), help="Only conversation, or only tools' calls and output.")
@limit_option(10, most=50)
@click.option("--full", is_flag=True, help="Whole passages, as a pipe gets them.")
@reports
def search(
    client: Client, query: tuple[str, ...], projects: tuple[str, ...], kind: Any, full: bool, **filters: Any
) -> Report:
    """Find the passages of past sessions that answer a question.

    Words and meaning both count. A phrase in double quotes must occur in every hit.
    """
    answer = client.search(" ".join(query), projects=projects or None, kinds=kind and [kind], **filters)
    status = client.status()
    return Report({**answer, "pending": status["pending"]}, _lines(client, answer, status, full))


def _lines(client: Client, answer: SearchAnswer, status: Status, full: bool) -> Iterator[str]:
    for rank, hit in enumerate(answer["results"], 1):
        yield from _hit(rank, hit, full)
    yield from map(warning, caveats(answer, status))
    if answer["results"]:
        yield hint(f"Open a hit: backstory show {format_citation(answer['results'][0]['citation'])}")
    elif client.session_page(limit=1)["total"]:
        yield hint("Nothing found.")
    else:
        yield hint("There are no sessions yet. `backstory import` brings them in.")


def _hit(rank: int, hit: Hit, full: bool) -> Iterator[str]:
    title = shortened(hit["session"]["title"] or "", TITLE_CHARS)
    yield heading(
        f"{rank}. {'undated' if hit['undated'] else when(hit['timestamp'])}",
        hit["role"].replace("_", " "),
        *hit["project_ids"],
        hit["session"]["owner"],
        title,
    )
    yield passage(hit["preview"], hit["explain"], full=full)
    yield INDENT + style(format_citation(hit["citation"]), fg="cyan")
    if fix := hit["fix"]:
        yield quoted(f"What fixed it: {fix['text']}")
        yield INDENT + style(format_citation(fix["citation"]), fg="cyan")
    yield ""
