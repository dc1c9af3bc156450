"""`backstory embed`: one embedding pass, for cron."""

import json
import os
import signal

import click

from backstory.cli.server.environment import one_line_errors, server_settings
from service.foundation.errors import Refusal
from service.index.embedder import EmbedderError
from service.index.passes import run_configured_pass
from service.runtime import Runtime


@click.command()
def embed() -> None:
    """Make one embedding pass, printing a JSON report for each page of sessions.

    Exits 0 when the pass ends, even if the provider was away, and 1 on a fault that waiting won't cure.
    """
    # SIGTERM needs a handler, because a container's first process would otherwise ignore it. Exiting at once is
    # safe: Postgres rolls back and frees the lock.
    signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))
    runtime = Runtime(server_settings(required=("catalog",)))
    with one_line_errors(EmbedderError, Refusal):
        runtime.catalog.prepare()
        for report in run_configured_pass(runtime):
            click.echo(json.dumps(report))
