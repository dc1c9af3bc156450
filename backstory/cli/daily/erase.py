"""`backstory erase`."""

import shlex
import sys
from collections.abc import Container, Iterator, Mapping, Sequence

import click

from backstory.cli.daily.command import LONG_JOB_SECONDS, Name, Report, confirm, project_option, reports, yes_option
from backstory.cli.daily.sessions import session_named, session_table
from backstory.cli.daily.terminal import label, tally, warning
from backstory.client import Client
from backstory.client.answers import Job, Json, Receipt, Session
from backstory.common.counting import counted
from backstory.errors import BackstoryError, Refused
from backstory.hooks.leftovers import scrub

SESSIONS_LISTED = 20
IDS_AT_ONCE = 1000


@click.command()
@click.argument("uids", metavar="[SESSION]...", nargs=-1, type=Name())
@project_option("Every session and memory of this project; `.` is this folder's.")
@click.option("--dry-run", is_flag=True, help="List the sessions, and erase nothing.")
@yes_option
@reports
def erase(client: Client, uids: tuple[str, ...], project: str | None, dry_run: bool, yes: bool) -> Report:
    """Erase sessions for good, with their subagents' sessions.

    The memories that only they supported go too, and importing them again is refused. To delete one memory, use
    `backstory memories delete`.
    """
    if bool(uids) == bool(project):
        raise click.UsageError("Name the sessions to erase, or give --project; one or the other.")
    if project and (heir := client.whoami()["merged_projects"].get(project)):
        raise BackstoryError(f"{project} was merged into {heir}. To erase both, name that one.")
    unseen = _hidden_from_an_admin(client, uids)
    named = [uid for uid in uids if uid not in unseen]
    chosen = list(client.sessions(projects=[project])) if project else _with_subagents(client, named)
    notes = [label(f"{uid} is someone else's, and you can't read it. Its subagents go with it.") for uid in unseen]
    if project and not chosen and not any(client.memories(f"project:{project}", status="all", limit=1)):
        raise BackstoryError(f"The project {project} has no sessions or memories.")
    if dry_run:
        return Report({"sessions": chosen, "unseen": unseen}, [*session_table(chosen), *notes])
    what = counted(len(chosen) + len(unseen), "session") + (f" and the memories of {project}" if project else "")
    if project and "admin" in client.whoami()["roles"]:
        what += ", with any private sessions that others have there"
    if project and not yes and not sys.stdin.isatty():
        raise BackstoryError(f"Give --yes to erase the {what}, or --dry-run to list the sessions.")
    confirm(f"Erase {what}? This can't be undone.", [*session_table(chosen[:SESSIONS_LISTED]), *notes], yes=yes)

    erased, failed = _erase_each(client, [*_subagents_first(chosen), *unseen])
    scrub(erased)
    report: Json = {"erased": erased, "failed": failed}
    lines = [line for uid, receipt in erased.items() for line in _receipt(uid, receipt, erased)]
    if project:
        report["project"] = client.wait(client.erase_project.submit(project), LONG_JOB_SECONDS)
        lines += _receipt(f"the rest of {project}", report["project"], erased)
    lines += [warning(f"Could not erase {uid}: {why}") for uid, why in failed.items()]
    return Report(report, lines, exit_code=int(bool(failed)))


def _hidden_from_an_admin(client: Client, uids: Sequence[str]) -> list[str]:
    """An admin may erase another's private session, which takes its whole id since it can't be looked up."""
    if not uids or not {"admin", "write"} <= set(client.whoami()["roles"]):
        return []
    others = [
        uid
        for start in range(0, len(uids), IDS_AT_ONCE)
        for uid, standing in client.session_standings(uids[start : start + IDS_AT_ONCE]).items()
        if standing == "taken"
    ]
    return [uid for uid in others if not _is_visible(client, uid)]


def _is_visible(client: Client, uid: str) -> bool:
    try:
        client.session(uid)
    except Refused as refusal:
        if refusal.error_class != "evidence_unavailable":
            raise
        return False
    return True


def _with_subagents(client: Client, uids: Sequence[str]) -> list[Session]:
    """For the list that is confirmed. The server finds the subagents for itself."""
    chosen = {session["session_uid"]: session for uid in uids for session in [session_named(client, uid)["session"]]}
    # A subagent may have worked in another project, so every session is looked at.
    children = [session for session in client.sessions() if session["parent_session_uid"]]
    while found := [each for each in children if _has_parent_in(chosen, each) and each["session_uid"] not in chosen]:
        chosen |= {session["session_uid"]: session for session in found}
    return list(chosen.values())


def _has_parent_in(sessions: Mapping[str, Session], child: Session) -> bool:
    parent = sessions.get(child["parent_session_uid"] or "")
    return parent is not None and parent["owner"] == child["owner"]


def _depth(sessions: Mapping[str, Session], session: Session) -> int:
    depth = 0
    while _has_parent_in(sessions, session) and depth < len(sessions):  # sessions may name each other as parents
        session, depth = sessions[session["parent_session_uid"] or ""], depth + 1
    return depth


def _subagents_first(sessions: Sequence[Session]) -> list[str]:
    """So that each gets a receipt."""
    by_uid = {session["session_uid"]: session for session in sessions}
    return sorted(by_uid, key=lambda uid: _depth(by_uid, by_uid[uid]), reverse=True)


def _erase_each(client: Client, uids: Sequence[str]) -> tuple[dict[str, Receipt], dict[str, str]]:
    """Return the receipts, and the reasons for refusals."""
    # All are submitted before any is awaited, since a session is hidden from the moment that its job is accepted.
    jobs: dict[str, Job] = {}
    erased: dict[str, Receipt] = {}
    failed: dict[str, str] = {}
    for uid in uids:
        try:
            jobs[uid] = client.erase_session.submit(uid)
        except Refused as refusal:
            failed[uid] = str(refusal)
    for uid, job in jobs.items():
        try:
            erased[uid] = client.wait(job, LONG_JOB_SECONDS)
        except Refused as refusal:
            failed[uid] = str(refusal)
    return erased, failed


def _receipt(what: str, receipt: Receipt, erased: Container[str]) -> Iterator[str]:
    counts = {kind: count for kind, count in receipt.items() if kind != "forks"}
    yield f"Erased {label(what)} ({tally(counts) or 'it was empty'})."
    if forks := [uid for uid in receipt.get("forks", ()) if uid not in erased]:
        yield label(f"A copy of its text remains in its forks. To erase them too: backstory erase {shlex.join(forks)}")
