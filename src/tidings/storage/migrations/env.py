"""Alembic's entry point. `storage.migrate` passes in a connection with its transaction open."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
