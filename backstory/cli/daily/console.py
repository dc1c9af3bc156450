"""`backstory open`."""

import webbrowser

import click

from backstory.cli.daily.command import Report, reports
from backstory.cli.daily.terminal import hint
from backstory.client import Client


@click.command("open")
@click.option("--no-browser", is_flag=True, help="Only print the link, as for a browser on another machine.")
@reports
def open_console(client: Client, no_browser: bool) -> Report:
    """Sign your browser in to the console."""
    link = client.console_link()
    opened = not no_browser and webbrowser.open(link)
    advice = "If no browser has opened, use this link." if opened else "Open this link in your browser."
    return Report({"url": link}, [hint(f"{advice} It works once, within two minutes."), link])
