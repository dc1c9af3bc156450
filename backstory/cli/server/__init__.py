"""Commands that run or configure the server. They alone import it."""
