"""`backstory import`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import click

from backstory.cli.daily.command import project_option
from backstory.cli.progress import Progress
from backstory.client import Client
from backstory.client.answers import Grant
from backstory.common.counting import counted
from backstory.errors import BackstoryError, Unreachable
from backstory.hooks.leftovers import scrub
from backstory.importing.importer import Importer, importer_for
from backstory.importing.parallel import import_files, size_of
from backstory.importing.reports import FileReport, Outcome, SessionReport
from backstory.importing.sharing import present_id
from backstory.machine.projects import SAMPLE_PROJECT, storable_id
from backstory.presenting.audiences import AUDIENCES, HOW_TO_SHARE
from backstory.transcripts.finding import SAMPLE, files_in, usual_places

PROJECTS_LISTED = 10
OUTCOMES: dict[Outcome, str] = {
    "imported": "with something new",
    "unchanged": "with nothing new",
    "empty": "without a conversation",
    "opted_out": "opted out",
    "erased": "erased on the server and skipped",
    "not_a_transcript": "in no transcript format",
    "failed": "failed",
}


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, readable=False, path_type=Path))
@project_option("Put every session in this project, whatever its folder; `.` is this folder's.")
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and send nothing.")
@click.option("--reread", is_flag=True, help="Send sessions again that an earlier version read differently.")
@click.option("--sample", is_flag=True, help="Import three made-up sessions into the project `sample`.")
@click.option("--wait/--no-wait", default=True, help="In a terminal, stay until all is indexed. This is the default.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary, and what became of each file, as JSON.")
def import_transcripts(
    paths: tuple[Path, ...], project: str | None, dry_run: bool, reread: bool, sample: bool, wait: bool, as_json: bool
) -> None:
    """Import agents' transcripts.

    Reads Claude Code, Cline, Codex, Copilot CLI, Cursor, Gemini CLI, OpenCode, Pi, the exports of ChatGPT and
    claude.ai, and plain {role, content} messages. With no PATHS, it looks in every agent's usual folder. Only what the
    server lacks is sent, so it can be run again.
    """
    if project is not None and project != storable_id(project):
        raise click.BadParameter("give 1 to 512 bytes of printable text, other than `*`.", param_hint="--project")
    if sample and paths:
        raise click.UsageError("--sample takes no PATHS.")
    if sample:
        paths, project = (SAMPLE,), project or SAMPLE_PROJECT
    if not (files := list(dict.fromkeys(files_in(paths or usual_places())))):
        where = ", ".join(map(str, paths)) or "the agents' usual folders"
        raise BackstoryError(f"No transcripts in {where}. `backstory import --sample` brings some to try.")

    scrub()
    with ExitStack() as stack:
        importer = _open_importer(stack, project, dry_run=dry_run, reread=reread)
        if sample and project == SAMPLE_PROJECT:
            _require_sample_project(importer.destination.grant)
        progress = Progress(sum(map(size_of, files)), waits=wait and not dry_run)
        stack.enter_context(progress.shown())
        reports = _import_all(files, importer, progress, named=set(paths))
        if not dry_run and any(report.outcome == "imported" for report in reports):
            progress.follow_indexing(stack.enter_context(Client()))
        else:
            progress.finish()
    if as_json:
        click.echo(_as_json(reports, dry_run=dry_run))
    else:  # Nobody need worry about who can read made-up sessions.
        click.echo("\n".join([*_as_text(reports, dry_run=dry_run), *(() if sample else _advice(reports))]))
    outcomes = {report.outcome for report in reports}
    if "failed" in outcomes or outcomes == {"not_a_transcript"}:
        sys.exit(1)
    if sample and not (dry_run or as_json):
        click.echo('Try: backstory brief\n     backstory search "why did we stop storing money as floats"')


def _open_importer(stack: ExitStack, project: str | None, *, dry_run: bool, reread: bool) -> Importer:
    try:
        client = stack.enter_context(Client(retries=0) if dry_run else Client())
        return stack.enter_context(importer_for(client, project, dry_run=dry_run, reread=reread))
    except BackstoryError as error:
        if not dry_run:
            raise
        click.echo(f"{error}\nThis is what a server that has nothing would be sent.", err=True)
        return stack.enter_context(importer_for(None, project))


def _require_sample_project(grant: Grant | None) -> None:
    if grant and not {"*", present_id(SAMPLE_PROJECT, grant)} & {*grant["projects"]}:
        raise BackstoryError(
            f"The sample goes into the project `{SAMPLE_PROJECT}`, which your token doesn't have. "
            "Ask for a token that does, or bring in your own sessions with `backstory import`."
        )


def _import_all(files: list[Path], importer: Importer, progress: Progress, named: set[Path]) -> list[FileReport]:
    reports = {}
    try:
        with closing(import_files(importer, files, progress.add_bytes)) as finished:
            for report in finished:
                if report.outcome == "not_a_transcript" and report.path in named:
                    report.outcome = "failed"
                for complaint in report.complaints():
                    progress.say(complaint)
                reports[report.path] = report
    except Unreachable as error:
        raise BackstoryError(f"{error} What was sent is kept: import again to send the rest.") from None
    return [reports[file] for file in files]


def _as_text(reports: list[FileReport], *, dry_run: bool) -> Iterator[str]:
    sessions = _with_news(reports)
    for session in sessions if dry_run else ():
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(session.offered.items()))
        yield f"{session.session_uid}  {session.project_id or '(no project)'}  {kinds}  ({_audience(session)})"
    records = counted(sum(session.added for session in sessions), "new record")
    sources = counted(len({session.session_uid for session in sessions}), "session")
    yield f"{'Would send' if dry_run else 'Imported'} {records} from {sources}."
    projects = Counter({session.session_uid: (session.project_id, _audience(session)) for session in sessions}.values())
    # What is shared comes first, so that it is not what the list leaves out.
    listed = sorted(projects.most_common(), key=lambda item: item[0][1] != AUDIENCES["project"])
    for (project, audience), count in listed[:PROJECTS_LISTED]:
        yield f"  {project or '(no project)'}: {counted(count, 'session')} ({audience})"
    if len(projects) > PROJECTS_LISTED:
        yield f"  and {counted(len(projects) - PROJECTS_LISTED, 'more project')}"
    if memories := sum(report.memories for report in reports):
        yield f"{'Would send' if dry_run else 'Restored'} {counted(memories, 'memory', 'memories')}."
    if decisions := sum(report.decisions for report in reports):
        kinds = "promotions, sharing, merges, erasures and deleted lessons"
        yield f"{'Would send' if dry_run else 'Restored'} {counted(decisions, 'decision')} ({kinds})."
    if erased := sum(session.erased for report in reports for session in report.sessions.values()):
        yield f"{counted(erased, 'session')} left out, since erased on the server."
    outcomes = Counter(report.outcome for report in reports)
    tally = ", ".join(f"{outcomes[outcome]} {words}" for outcome, words in OUTCOMES.items() if outcomes[outcome])
    yield f"{counted(len(reports), 'file')}: {tally}."
    if secrets := sum(session.secrets for session in sessions):
        yield f"{counted(secrets, 'secret')} redacted."
    if problems := sum(len(report.problems) + report.more_problems for report in reports):
        yield f"{counted(problems, 'problem')} reported above."


def _advice(reports: list[FileReport]) -> Iterator[str]:
    sessions = _with_news(reports)
    if any(session.project_id and session.visibility == "project" for session in sessions):
        yield "Everyone who has a project can read its shared sessions. `backstory unshare` takes them back."
    if any(session.project_id and session.visibility == "private" for session in sessions):
        yield HOW_TO_SHARE
    yield from sorted({join.advice for report in reports for join in report.joins})


def _with_news(reports: list[FileReport]) -> list[SessionReport]:
    return [session for report in reports for session in report.sessions.values() if session.is_news]


def _audience(session: SessionReport) -> str:
    return AUDIENCES[session.visibility if session.visibility and session.project_id else "private"]


def _as_json(reports: list[FileReport], *, dry_run: bool) -> str:
    files = [
        vars(report) | {"sessions": list(map(vars, report.sessions.values())), "joins": sorted(report.joins)}
        for report in reports
    ]
    added = sum(session.added for report in reports for session in report.sessions.values())
    outcomes = Counter(report.outcome for report in reports)
    return json.dumps({"dry_run": dry_run, "added": added, "outcomes": outcomes, "files": files}, default=str)
