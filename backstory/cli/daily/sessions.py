"""`backstory sessions` and `backstory show`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import click

from backstory.cli.daily.command import Name, Report, first, limit_option, reports, session_filters
from backstory.cli.daily.terminal import facts, heading, hint, is_terminal, quoted, style, table, when
from backstory.client import Client
from backstory.client.answers import Citation, Record, Session, SessionDetails
from backstory.common.counting import counted
from backstory.errors import BackstoryError, Refused
from backstory.presenting.citations import format_citation, parse_citation, whole_sources
from backstory.presenting.wording import ELLIPSIS, as_text, shortened, speaker, what_it_did, words_of

TOOL_LINES = 6
TOOL_CHARS = 600
_RANDOM_ID = re.compile(r"[0-9a-f]{8}[0-9a-f-]{0,27}")


@click.command()
@session_filters
@click.option(
    "--automated/--no-automated", default=None, help="Only the sessions that a script drove, or only people's."
)
@limit_option(20)
@reports
def sessions(client: Client, projects: tuple[str, ...], limit: int, **filters: Any) -> Report:
    """List sessions, the most recently started first. With a filter, say what each one did."""
    found, more = first(partial(client.sessions, projects=projects or None, **filters), limit)
    is_filtered = any(value is not None for value in filters.values())
    if not found:
        advice = "No sessions match." if is_filtered else "No sessions. `backstory import` brings them in."
        return Report({"sessions": []}, [hint(advice)])
    return Report({"sessions": found}, chain(_stand_up(found) if is_filtered else session_table(found), more))


def _stand_up(found: Sequence[Session]) -> Iterator[str]:
    """A subagent is counted under its parent, if that is listed."""
    counted_already = {uid for session in found for uid in session["subagents"]}
    for session in (each for each in found if each["session_uid"] not in counted_already):
        where = ", ".join(session["project_ids"]), session["branch"], session["owner"]
        yield heading(session["title"] or "Untitled", when(session["first_timestamp"]), *where, session["session_uid"])
        yield from map(quoted, what_it_did(session))
        yield ""


def session_table(found: Sequence[Session]) -> Iterator[str]:
    rows = [(when(each["first_timestamp"]), each["session_uid"], each["events"], *_subject(each)) for each in found]
    return table(["STARTED", "SESSION", "RECORDS", "PROJECT", "TITLE"], rows)


def _subject(session: Session) -> tuple[str, str | None]:
    return ", ".join(session["project_ids"]), session["title"]


@click.command()
@click.argument("what", metavar="SESSION|CITATION", type=Name())
@click.option(
    "-C", "--context", type=click.IntRange(0, 20), default=3, show_default=True, help="Records on each side of a hit."
)
@click.option("--full", is_flag=True, help="Don't shorten tools' calls and output, as for a pipe.")
@reports
def show(client: Client, what: str, context: int, full: bool) -> Report:
    """Read a session, or what surrounds a hit.

    A citation is what `search` prints under a hit: SESSION@EDITION:12. It may also be a range, ending in 12-20, or
    in 12- for the rest of the session.
    """
    full = full or not is_terminal()
    if citation := parse_citation(what):
        try:
            return _surroundings(client, citation, context, full)
        except Refused as refusal:
            # A session's own uid may look like a citation.
            if refusal.error_class != "evidence_unavailable":
                raise
    details = session_named(client, what, by_any_prefix=True)
    *earlier, latest = sources if (sources := whole_sources(details["session"])) else [None]
    records = client.records(latest) if latest else iter(())
    notes = [hint(f"An earlier version of its transcript: {format_citation(each)}") for each in earlier if each]
    return Report({**details, "records": records}, chain(_about(details), _transcript(records, full), notes))


def session_named(client: Client, uid: str, *, by_any_prefix: bool = False) -> SessionDetails:
    """What changes a session takes only the start of a random id, since `run-1` is also the start of `run-12`."""
    try:
        return client.find_session(uid) if by_any_prefix or _RANDOM_ID.fullmatch(uid) else client.session(uid)
    except Refused as refusal:
        if refusal.error_class == "evidence_unavailable":
            raise BackstoryError(f"You can see no session {uid}. `backstory sessions` lists their ids.") from None
        raise


def _surroundings(client: Client, citation: Citation, context: int, full: bool) -> Report:
    details = client.session(citation["session_uid"])
    is_hit = citation["first_sequence"] == citation["last_sequence"]
    around = context if is_hit else 0
    records = client.records(citation, before=around, after=around)
    start: list[Record] = []
    for record in records:
        start.append(record)
        if record["cited"]:
            break
    else:
        raise BackstoryError(f"The session has no record at {format_citation(citation)}.")
    session, records = details["session"], chain(start, records)
    title = heading(session["session_uid"], *_subject(session))
    lines = chain([title], _transcript(records, full, marks_cited=is_hit))
    return Report({"session": session, "records": records}, lines)


def _about(details: SessionDetails) -> Iterator[str]:
    session = details["session"]
    yield heading(session["session_uid"], session["title"])
    yield from facts(
        project=", ".join(session["project_ids"]),
        owner=session["owner"],
        seen_by="its owner alone" if session["visibility"] == "private" else "its project",
        branch=session["branch"],
        agent=session["harness"],
        parent=session["parent_session_uid"],
        started=when(session["first_timestamp"]),
        ended=when(session["last_timestamp"]),
        records=session["events"],
        quarantined=sum(source["quarantined"] for source in details["coverage"]) or None,
    )
    yield from map(quoted, what_it_did(session))
    if details["working_memory"]:
        yield "\n" + heading("Working memory")
        yield quoted(as_text(details["working_memory"]))


def _transcript(records: Iterable[Record], full: bool, *, marks_cited: bool = False) -> Iterator[str]:
    for record in records:
        is_hit = marks_cited and record["cited"]
        if not (text := words_of(record)) and record["kind"] != "tool_call" and not is_hit:
            continue
        line = heading(speaker(record), when(record["timestamp"]), f"#{record['sequence']}")
        yield f"\n{line}  {style('<- cited', fg='yellow', bold=True)}" if is_hit else f"\n{line}"
        yield quoted(text if full or is_hit or not record["kind"].startswith("tool") else _start_of(text))


def _start_of(text: str) -> str:
    lines = text.strip().split("\n")
    start = shortened("\n".join(lines[:TOOL_LINES]), TOOL_CHARS)
    left = len(lines) - start.count("\n") - 1
    return f"{start}\n{ELLIPSIS} {counted(left, 'more line')} (--full)" if left else start
