"""`backstory redact`."""

import click

from backstory.cli.daily.command import LONG_JOB_SECONDS, Report, confirm, reports, yes_option
from backstory.cli.daily.terminal import hint, tally
from backstory.client import Client


@click.command()
@yes_option
@reports
def redact(client: Client, yes: bool) -> Report:
    """Take secrets and private spans out of all that is stored, with today's rules."""
    confirm("Redact every session and memory again? This can't be undone.", yes=yes)
    receipt = client.wait(client.redact.submit(), LONG_JOB_SECONDS)
    if not any(receipt.values()):
        return Report(receipt, ["There was nothing to redact."])
    advice = hint("Rotate the secrets that others could see. Backups and `backstory export`'s files still hold them.")
    return Report(receipt, [f"Redacted: {tally(receipt)}.", advice])
