"""Alembic's entry point. `service.catalog.schema` supplies the connection and holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="backstory_version")
context.run_migrations()
