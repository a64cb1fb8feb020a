"""Alembic's entry point. `Database.migrate` supplies the connection and holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
