"""`backstory remember` and `backstory memories`."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import click

from backstory.cli.daily.command import (
    GroupWithDefault,
    Name,
    Report,
    chosen_scope,
    confirm,
    first,
    limit_option,
    project_option,
    reports,
    scope_options,
    scope_or_here,
    text_from,
    yes_option,
)
from backstory.cli.daily.matches import passage
from backstory.cli.daily.terminal import (
    facts,
    heading,
    hint,
    is_terminal,
    label,
    quoted,
    table,
    tally,
    warning,
    when,
)
from backstory.client import Client
from backstory.client.answers import LinkedMemory, Memory, MemoryKind, Recalled, Status
from backstory.machine.projects import place_of
from backstory.presenting.citations import format_citation
from backstory.presenting.wording import caveats, marks

uid_argument = click.argument("uid", type=Name())
text_argument = click.argument("text", nargs=-1, required=True)
status_option = click.option(
    "--status", type=Name(), help="`all`, or some of new, active, superseded, stale and suggested, joined by commas."
)


@click.command()
@text_argument
@scope_options("this folder's project")
@click.option("--pin", "pinned", is_flag=True, default=None, help="Keep it first in the brief, and never retire it.")
@click.option("--private", is_flag=True, help="In a project, keep it to yourself. `share = false` implies this.")
@click.option("--importance", type=click.IntRange(1, 10), help="Higher comes earlier in the brief.")
@click.option("--confidence", type=click.FloatRange(0, 1), help="Default: 0.8.")
@click.option("--kind", type=click.Choice(get_args(MemoryKind)), help="Default: fact.")
@click.option("--source", type=Name(), help="Where it comes from.")
@click.option("--entity", "entities", type=Name(), multiple=True, help="A name that it is about. May be repeated.")
@reports
def remember(
    client: Client, text: tuple[str, ...], scope: str | None, project: str | None, private: bool, **details: Any
) -> Report:
    """Store a fact for later sessions. With `-` as TEXT, it is read from stdin."""
    scope, here = scope_or_here(scope, project), place_of(str(Path.cwd()))
    private |= here is not None and here.sharing == "refused" and scope == f"project:{here.project}"
    stored = client.remember(text_from(text), scope, private=private, **details)
    for_whom = ", for you alone" if private else ""
    return Report({**stored, "scope": scope}, [stored["uid"], hint(f"Remembered in {scope}{for_whom}.")])


@click.group(cls=GroupWithDefault)
def memories() -> None:
    """List, search and edit memories."""


@memories.command("list")
@scope_options("all")
@status_option
@limit_option(50)
@reports
def list_memories(client: Client, scope: str | None, project: str | None, status: str | None, limit: int) -> Report:
    """List live memories, newest first. This is the default."""
    found, more = first(partial(client.memories, chosen_scope(scope, project), status=status), limit)
    rows = [(each["uid"], when(each["created_at"]), each["scope"], _marked(each)) for each in found]
    notes = more if found else [hint("No memories. `backstory remember TEXT` stores one.")]
    return Report({"memories": found}, chain(table(["MEMORY", "STORED", "SCOPE", "TEXT"], rows), notes))


def _marked(memory: Memory) -> str:
    return " ".join([*(f"[{mark}]" for mark in marks(memory)), memory["content"]])


@memories.command("search")
@click.argument("query", nargs=-1, required=True)
@project_option("Only this project's, with yours and the organisation's; `.` is this folder's. Default: all.")
@status_option
@limit_option(10, most=50)
@reports
def search_memories(client: Client, query: tuple[str, ...], project: str | None, **options: Any) -> Report:
    """Find memories by their words and meaning."""
    answer, status = client.recall(" ".join(query), project, **options), client.status()
    return Report({**answer, "pending": status["pending"]}, _hits(answer, status))


def _hits(answer: Recalled, status: Status) -> Iterator[str]:
    for hit in answer["results"]:
        yield heading(when(hit["created_at"]), hit["uid"], hit["scope"], *marks(hit))
        yield passage(hit["content"], hit["explain"], full=False) + "\n"
    yield from map(warning, caveats(answer, status))
    if not answer["results"]:
        yield hint("Nothing found.")


@memories.command()
@scope_options("all")
@reports
def review(client: Client, scope: str | None, project: str | None) -> Report:
    """Go through the rules that Backstory is unsure of, and accept or dismiss each. Without a terminal, list them."""
    suggested = list(client.memories(chosen_scope(scope, project), status="suggested"))
    if not suggested:
        return Report({"memories": []}, [hint("Nothing is waiting for review.")])
    if not (sys.stdin.isatty() and is_terminal()):
        advice = hint("Accept one with `backstory memories restore UID`, or dismiss it with `retire UID`.")
        return Report({"memories": suggested}, [*chain.from_iterable(map(_suggestion, suggested)), advice])
    decided = []
    for memory in suggested:
        click.echo("\n".join(_suggestion(memory)), err=True)
        answer = click.prompt(
            "Make it a rule? y(es), n(o), s(kip), q(uit)", "s", type=click.Choice("ynsq"), show_choices=False, err=True
        )
        if answer == "q":
            break
        if answer != "s":
            decided.append(client.update_memory(memory["uid"], status="active" if answer == "y" else "stale"))
    accepted = sum(memory["status"] == "active" for memory in decided)
    return Report({"memories": decided}, [f"Accepted {accepted}, and dismissed {len(decided) - accepted}."])


def _suggestion(memory: Memory) -> Iterator[str]:
    yield heading(memory["uid"], when(memory["created_at"]), memory["scope"], memory["author"])
    yield quoted(memory["content"])
    yield quoted(f"Said in {', '.join(map(format_citation, memory['evidence']))}") + "\n"


@memories.command("show")
@uid_argument
@reports
def show_memory(client: Client, uid: str) -> Report:
    """Show a memory, with its support and links."""
    return Report(memory := client.memory(uid), _described(memory))


def _described(memory: LinkedMemory) -> Iterator[str]:
    yield heading(memory["uid"], memory["scope"], *marks(memory))
    yield quoted(memory["content"]) + "\n"
    yield from facts(
        stored=f"{when(memory['created_at'])} by {memory['author']}",
        kind=memory["kind"],
        status=memory["status"] + (f" ({memory['status_reason']})" if memory["status_reason"] else ""),
        merged_into=memory["merged_into"],
        corrected_into=memory["corrected_into"],
        importance=memory["importance"],
        confidence=f"{memory['confidence']:.2f}, now {memory['effective_confidence']:.2f}",
        source=memory["source"],
        entities=", ".join(memory["entities"]),
        sessions=", ".join(memory["sessions"]),
        evidence=", ".join(map(format_citation, memory["evidence"])),
        links=", ".join(f"{edge['type']} {edge['target']}" for edge in memory["edges"]),
        linked_from=", ".join(f"{edge['source']} ({edge['type']})" for edge in memory["linked_from"]),
    )


@memories.command()
@uid_argument
@reports
def pin(client: Client, uid: str) -> Report:
    """Keep a memory first in the brief, and never retire it."""
    return _changed("Pinned", uid, client.update_memory(uid, pinned=True))


@memories.command()
@uid_argument
@reports
def unpin(client: Client, uid: str) -> Report:
    """Make a pinned memory an ordinary one."""
    return _changed("Unpinned", uid, client.update_memory(uid, pinned=False))


@memories.command()
@uid_argument
@reports
def retire(client: Client, uid: str) -> Report:
    """Take a memory and its promoted copies out of recall, until it is restored."""
    return _changed("Retired", uid, client.update_memory(uid, status="stale"))


@memories.command()
@uid_argument
@reports
def restore(client: Client, uid: str) -> Report:
    """Put a memory back into recall, or accept a suggestion. If it was corrected, this undoes the correction."""
    return _changed("Restored", uid, client.update_memory(uid, status="active"))


def _changed(verb: str, named: str, memory: LinkedMemory) -> Report:
    if memory["uid"] == named:
        return Report(memory, [f"{verb} {label(named)}."])
    said = f"{verb} {label(memory['uid'])}, which {label(named)} was merged into."
    # A token that can't read is sent no text.
    return Report(memory, [said, quoted(memory["content"])] if memory.get("content") else [said])


@memories.command()
@uid_argument
@text_argument
@reports
def correct(client: Client, uid: str, text: tuple[str, ...]) -> Report:
    """Replace a memory with new text, and keep the old as history."""
    stored = client.correct(uid, text_from(text))
    outcome = "It says that already." if stored["uid"] == uid else f"It supersedes {uid}."
    return Report(stored, [stored["uid"], hint(outcome)])


@memories.command()
@uid_argument
@yes_option
@reports
def delete(client: Client, uid: str, yes: bool) -> Report:
    """Delete a memory for good, with its copies and abstractions."""
    named = client.memory(uid)
    memory = client.memory(named["merged_into"]) if named["merged_into"] else named
    confirm(f"Delete this from {memory['scope']}? This can't be undone.", _at_stake(client, uid, memory), yes=yes)
    receipt = client.delete_memory(memory["uid"])
    restored = [hint(f"{each}, which it corrected, is live again.") for each in memory["deletion_restores"]]
    return Report(receipt, [f"Deleted {label(memory['uid'])} ({tally(receipt)}).", *restored])


def _at_stake(client: Client, named: str, memory: LinkedMemory) -> Iterator[str]:
    if memory["uid"] != named:
        yield f"{label(named)} was merged into this memory, so both go:"
    yield heading(memory["uid"], *marks(memory))
    yield quoted(memory["content"])
    for uid in memory["deletion_restores"]:
        yield "What it corrected will be live again:"
        yield quoted(client.memory(uid)["content"])
