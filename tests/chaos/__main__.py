"""Runs the campaign for a range of seeds, and exits with 1 if any guarantee was broken."""

import contextlib
import os
import signal
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import click

from tests.chaos.campaign import DRAIN_SECS, Campaign


@click.command()
@click.option("--first", default=1, show_default=True, help="The first seed.")
@click.option("--seeds", default=20, show_default=True, help="How many seeds, each on a new stack.")
@click.option("--faults", default=25, show_default=True, help="Faults for each seed.")
def main(first, seeds, faults):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stack is stopped too
    totals = Counter()
    for seed in range(first, first + seeds):
        with contextlib.closing(Campaign(seed)) as campaign:
            figures, violations = _judge(campaign, faults)
            totals.update(figures, broken=bool(violations))
            drain = f"drained in {campaign.drain_secs:.1f} s" if campaign.drain_secs else "not drained"
            click.echo(f"seed {seed}: {_listed(figures)}; {drain} (load {os.getloadavg()[0]:.1f})")
            if violations or figures.get("deadlocks"):
                logs = Path(tempfile.mkdtemp(prefix=f"backstory-chaos-{seed}-")) / "stack.log"
                logs.write_text(campaign.stack.logs())
                click.echo("\n  ".join([f"  after {', '.join(campaign.faults)}", *violations, f"logs: {logs}"]))
    click.echo(f"{seeds} seeds: {_listed(totals)}")
    raise SystemExit(bool(totals["broken"]))


def _judge(campaign, faults):
    try:
        violations = campaign.run(faults).violations()
    except AssertionError:
        return {"faults": len(campaign.faults)}, [traceback.format_exc()]
    if campaign.drain_secs > DRAIN_SECS:
        violations.append(f"drain: it took over {DRAIN_SECS} s")
    writes, logs = campaign.history.writes, campaign.stack.logs()
    figures = {
        "faults": len(campaign.faults),
        **Counter(f"writes {write.outcome.value}" for write in writes),
        "writes sent again": sum(write.tries > 1 for write in writes),
        "answers examined": campaign.history.answers_examined,
        "jobs stopped as hung": logs.count("This worker process is ending"),
        "deadlocks": logs.count("deadlock detected"),
        "jobs taken over": campaign.stack.sql("SELECT count(*) FROM jobs WHERE attempts > 1")[0][0],
    }
    return figures, violations


def _listed(figures):
    return ", ".join(f"{count} {name}" for name, count in figures.items())


main()
