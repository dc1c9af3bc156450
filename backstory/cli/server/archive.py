"""`backstory archive`: checks the sealed objects, and rebuilds sessions from them."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from backstory.cli.server.environment import one_line_errors, server_settings
from service.archive import restoring, verifying
from service.archive.findings import Findings
from service.catalog import Catalog
from service.foundation.errors import Refusal
from service.foundation.settings import PREFIX
from service.runtime import Runtime


@click.group()
def archive() -> None:
    """Verify the archive, or restore sessions from it."""


@archive.command()
@click.option("--repair", is_flag=True, help="Write missing and damaged files again, from the catalog.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify(repair: bool, as_json: bool) -> None:
    """Check every object against its checksum and the catalog. Exits 1 if a problem remains."""
    with _opened() as (catalog, root):
        findings = verifying.verify(catalog, root, repair=repair)
    summary = "Checked {objects} objects and {tombstones} tombstones; {unsealed_batches} batches are yet to be sealed."
    if findings.problems and not repair:
        summary += " `--repair` writes missing and damaged files again."
    _report(findings, summary, as_json)


@archive.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def restore(as_json: bool) -> None:
    """Add the archive's sessions to the catalog. It is safe to repeat. Exits 1 if any could not be restored."""
    with _opened() as (catalog, root):
        findings = restoring.restore(catalog, root)
    if not findings.counts.total() and not findings.problems:
        raise click.ClickException(f"{PREFIX}OBJECTS: there is no archive in {root}.")
    summary = "Restored {events} events in {sessions} sessions; {already_present} were there, and {erased} stay erased."
    _report(findings, summary, as_json)


@contextmanager
def _opened() -> Iterator[tuple[Catalog, Path]]:
    settings = server_settings(required=("catalog", "objects"), only=("catalog", "broker", "objects"))
    assert settings.objects
    with one_line_errors(OSError, Refusal):
        catalog = Runtime(settings).catalog
        catalog.prepare()
        yield catalog, settings.objects


def _report(findings: Findings, summary: str, as_json: bool) -> None:
    if as_json:
        problems = [problem._asdict() for problem in findings.problems]
        click.echo(json.dumps({**findings.counts, "problems": problems}, indent=2, default=str))
    else:
        for problem in findings.problems:
            click.echo(f"{problem.path}: {problem.fault}{' (repaired)' if problem.repaired else ''}")
        click.echo(summary.format_map(findings.counts))
    if not all(problem.repaired for problem in findings.problems):
        sys.exit(1)
