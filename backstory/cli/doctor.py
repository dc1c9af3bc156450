"""`backstory doctor`."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from backstory.cli.daily.terminal import label, style
from backstory.common.counting import counted
from backstory.connecting.agents import all_agents
from backstory.errors import BackstoryError

if TYPE_CHECKING:
    from backstory.checkup import Finding


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def doctor(as_json: bool) -> None:
    """Check the whole path from each agent to a search, and say what to mend.

    The exit status is 1 if something needs mending.
    """
    findings = []
    for finding in _examine():
        findings.append(finding)
        if not as_json:
            verdict = style("MEND", fg="red", bold=True) if finding.remedy else style("ok  ", fg="green")
            remedy = f"\n      {label(finding.remedy)}" if finding.remedy else ""
            click.echo(f"{verdict}  {finding.subject}: {label(finding.detail)}{remedy}")
    faults = sum(bool(finding.remedy) for finding in findings)
    if as_json:
        click.echo(json.dumps({"findings": [finding._asdict() for finding in findings]}))
    else:
        click.echo(f"{counted(faults, 'thing')} to mend." if faults else "All is well.")
    sys.exit(bool(faults))


def _examine() -> Iterator["Finding"]:
    from backstory import checkup  # the MCP SDK takes a second to import, which `--help` needn't wait for

    def whatever_happens(subject: str, findings: Iterator[checkup.Finding]) -> Iterator[checkup.Finding]:
        try:
            yield from findings
        except BackstoryError as error:
            yield checkup.Finding(subject, str(error), "Mend that, and run `backstory doctor` again.")

    yield from (of_server := list(whatever_happens("Server", checkup.check_server())))
    yield from whatever_happens("This machine", checkup.check_machine())
    for agent in all_agents():
        yield from whatever_happens(agent.title, checkup.check_agent(agent, server_answers=not of_server[0].remedy))
