"""`backstory brief`."""

import time
from pathlib import Path

import click

from backstory.cli.daily.command import Report, current_project, project_option, reports
from backstory.cli.daily.terminal import hint, plain
from backstory.client import Client
from backstory.client.answers import Brief
from backstory.importing.joins import catch_up
from backstory.machine.projects import SAMPLE_PROJECT
from backstory.machine.surroundings import Surroundings

LONGEST_WAIT_SECONDS = 2


@click.command()
@project_option("Default: this folder's.")
@click.option("--max-chars", type=click.IntRange(1), help="The budget. Default: 5000.")
@reports
def brief(client: Client, project: str | None, max_chars: int | None) -> Report:
    """Print what an agent is told as a session starts."""
    _let_lessons_arrive(client)
    if project:
        return _report(client.brief(project, max_chars=max_chars), project)
    catch_up(client, client.whoami())
    project, here = current_project(), Surroundings(Path.cwd())
    answer = client.brief(project, max_chars=max_chars, **here.for_the_brief())
    if answer["text"] or answer["omitted"] or not _has_only_the_sample(client):
        return _report({**answer, "text": here.marked(answer["text"])}, project)
    sample = _report(client.brief(SAMPLE_PROJECT, max_chars=max_chars), SAMPLE_PROJECT)
    return Report(sample.data, [hint(f"Nothing is known about {project} yet, so this is the sample's."), *sample.lines])


def _let_lessons_arrive(client: Client) -> None:
    """Just after an import, they are a moment away."""
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while (status := client.status())["queues"]["ingest"] and not status["problems"] and time.monotonic() < deadline:
        time.sleep(LONGEST_WAIT_SECONDS / 40)


def _has_only_the_sample(client: Client) -> bool:
    return [each["project_id"] for each in client.projects()] == [SAMPLE_PROJECT]


def _report(answer: Brief, project: str) -> Report:
    why_not = "Nothing fits in --max-chars." if answer["omitted"] else f"Nothing is known about {project} yet."
    return Report(answer, [plain(answer["text"]) if answer["text"] else hint(why_not)])
