"""`backstory promotions`."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import get_args

import click

from backstory.cli.daily.command import (
    GroupWithDefault,
    Name,
    Report,
    confirm,
    first,
    limit_option,
    reports,
    yes_option,
)
from backstory.cli.daily.terminal import INDENT, facts, heading, hint, label, quoted, table, when
from backstory.client import Client
from backstory.client.answers import Promotion, PromotionState
from backstory.common.counting import counted
from backstory.presenting.wording import promotion_outcome

id_argument = click.argument("promotion_id", metavar="ID", type=Name())
reason_option = click.option("--reason", type=Name(), help="Kept with the decision.")


@click.group(cls=GroupWithDefault)
def promotions() -> None:
    """Share memories with a wider scope, once they are approved."""


@promotions.command("list")
@click.option("--state", type=click.Choice(get_args(PromotionState)))
@limit_option(50)
@reports
def list_promotions(client: Client, state: PromotionState | None, limit: int) -> Report:
    """List yours, and those that you may decide. This is the default."""
    found, more = first(partial(client.promotions, state=state), limit)
    rows = [
        (
            each["promotion_id"],
            when(each["proposed_at"]),
            each["state"],
            each["proposer"],
            each["to_scope"],
            _gist(each),
        )
        for each in found
    ]
    notes = more if found else [hint("No promotions. `backstory promotions propose MEMORY --to user` makes one.")]
    return Report({"promotions": found}, chain(table(["ID", "PROPOSED", "STATE", "BY", "TO", "TEXT"], rows), notes))


def _gist(promotion: Promotion) -> str:
    texts = [item["content"] for item in promotion["items"]]
    return f"[1 of {len(texts)}] {texts[0]}" if len(texts) > 1 else "".join(texts)


@promotions.command()
@click.argument("uids", metavar="MEMORY...", nargs=-1, required=True, type=Name())
@click.option("--to", "to_scope", type=click.Choice(["user", "org"]), required=True, help="The wider scope.")
@reports
def propose(client: Client, uids: tuple[str, ...], to_scope: str) -> Report:
    """Propose copying memories of one scope to a wider one."""
    promotion = client.propose_promotion(uids, to_scope)
    return Report(promotion, [promotion["promotion_id"], hint(promotion_outcome(promotion))])


@promotions.command()
@id_argument
@reports
def show(client: Client, promotion_id: str) -> Report:
    """Show a promotion, with the whole text that it would copy."""
    return Report(promotion := client.promotion(promotion_id), _described(promotion))


@promotions.command()
@id_argument
@reason_option
@yes_option
@reports
def approve(client: Client, promotion_id: str, reason: str | None, yes: bool) -> Report:
    """Copy the proposed memories. On a terminal, it shows them first."""
    promotion = client.promotion(promotion_id)
    if promotion["state"] == "proposed":
        confirm(f"Copy this to {promotion['to_scope']}?", _described(promotion), yes=yes)
    return _decided(client.approve_promotion(promotion_id, reason))


@promotions.command()
@id_argument
@reason_option
@reports
def decline(client: Client, promotion_id: str, reason: str | None) -> Report:
    """Turn a proposal down for good."""
    return _decided(client.decline_promotion(promotion_id, reason))


@promotions.command()
@id_argument
@reason_option
@reports
def revoke(client: Client, promotion_id: str, reason: str | None) -> Report:
    """Delete the copies that an applied promotion made, with their corrections."""
    return _decided(client.revoke_promotion(promotion_id, reason))


def _decided(promotion: Promotion) -> Report:
    return Report(promotion, [label(promotion_outcome(promotion))])


def _described(promotion: Promotion) -> Iterator[str]:
    def signed(who: str | None, timestamp: str | None) -> str | None:
        return timestamp and (f"{when(timestamp)} by {who}" if who else when(timestamp))

    yield heading(promotion["promotion_id"], promotion["state"])
    yield from facts(
        scopes=f"{promotion['from_scope']} to {promotion['to_scope']}",
        proposed=signed(promotion["proposer"], promotion["proposed_at"]),
        follows=promotion["follows"],
        extension=promotion["extension_id"],
        decided=signed(promotion["decided_by"], promotion["decided_at"]),
        approved_because=promotion["approval_reason"],
        revoked=signed(promotion["revoked_by"], promotion["revoked_at"]),
        reason=promotion["reason"],
        copies=", ".join(promotion["copies"]),
    )
    for item in promotion["items"]:
        yield "\n" + heading(item["uid"], item["status"], "out of date" if item["outdated"] else None)
        yield quoted(item["content"])
        if item["corrects"]:
            yield "in place of:"
            yield quoted(item["corrects"])
        yield from facts(
            confidence=f"{item['confidence']:.0%}",
            copy="deleted" if promotion["state"] == "applied" and not item["copied"] else None,
            supported_by=counted(item["session_count"], "session") + " that you can see",
        )
        for session in item["sessions"]:
            yield INDENT + heading(session["title"] or "Untitled", session["owner"], session["session_uid"])
        if item["readable"]:
            yield hint(f"`backstory memories show {item['uid']}` has the rest.")
