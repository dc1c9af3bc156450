"""`backstory why`."""

from collections.abc import Iterator
from pathlib import Path

import click

from backstory.cli.daily.command import Name, Report, current_project, limit_option, project_option, reports
from backstory.cli.daily.terminal import INDENT, heading, hint, quoted, style, when
from backstory.client import Client
from backstory.client.answers import WhyAnswer
from backstory.common.counting import counted
from backstory.machine.questions import question_about
from backstory.presenting.citations import format_citation
from backstory.presenting.wording import NO_AUTHOR, PARTS_OF_WHY, how_it_matched


@click.command()
@click.argument("target", metavar="PATH[:LINE[-LINE]]|COMMIT", type=Name())
@project_option("The project whose sessions to look in. Default: this folder's.")
@limit_option(3, most=20)
@reports
def why(client: Client, target: str, project: str | None, limit: int) -> Report:
    """Find the session that wrote a line, a file or a commit, with what was asked for and the agent's reasoning.

    Run it in the checkout. It goes by the text of the lines, so it works after a rebase and before a commit.
    """
    question = question_about(target, Path.cwd())
    project = project or current_project()
    answer = client.ask_why(question, project, limit=limit)
    return Report(answer, _lines(answer, project))


def _lines(answer: WhyAnswer, project: str) -> Iterator[str]:
    for session in answer["sessions"]:
        facts = when(session["timestamp"]), session["owner"], how_it_matched(session), session["session_uid"]
        yield heading(session["title"] or "Untitled", *facts)
        for passage in session["passages"]:
            yield quoted(f"{PARTS_OF_WHY[passage['part']]}: {passage['preview']}")
            yield INDENT + style(format_citation(passage["citation"]), fg="cyan")
        yield ""
    if not answer["sessions"]:
        yield NO_AUTHOR
        yield hint(f"It looked in the project {project}. --project names another.")
    if answer["more"]:
        yield hint(f"{counted(answer['more'], 'more session')} had a part: raise --limit.")
