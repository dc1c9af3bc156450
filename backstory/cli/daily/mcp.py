"""`backstory mcp`."""

from pathlib import Path

import click


@click.command()
@click.option("--folder", type=click.Path(path_type=Path), help="Where the agent works, if not in this folder.")
def mcp(folder: Path | None) -> None:
    """Serve MCP over stdio, for an agent to start.

    The tools talk to the same server as every other command, and their project defaults to this folder's.
    """
    from backstory.mcp.stdio import serve  # the SDK takes a second to import, which `--help` needn't wait for

    # An editor with no folder open passes its placeholder for one as it is.
    serve(folder.absolute() if folder and folder.is_dir() else Path.cwd())
