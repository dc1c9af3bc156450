"""The stack behind `backstory up`: the production roles, on a Postgres and a Redis of its own."""
