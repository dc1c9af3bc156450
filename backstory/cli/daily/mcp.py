"""`backstory mcp`."""

import click


@click.command()
def mcp() -> None:
    """Serve MCP over stdio, for an agent to start.

    The tools talk to the same server as every other command, and their project defaults to this folder's.
    """
    from backstory.mcp.stdio import serve  # the SDK takes a second to import, which `--help` needn't wait for

    serve()
