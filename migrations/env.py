"""pgmind's own alembic history. It runs offline, and the installer executes the output in its transaction."""

from alembic import context

context.configure(dialect_name="postgresql", transactional_ddl=False, version_table="_pgmind_version")
# pgmind.version() records the version for every install route, so alembic's version table is temporary.
context.execute("create temporary table _pgmind_version (version_num text) on commit drop")
context.run_migrations()
