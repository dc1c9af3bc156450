"""Words for the server's answers, which the command line and the MCP tools share."""
