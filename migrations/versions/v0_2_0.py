"""pgmind 0.2.0."""

from alembic import context

from pgmind import migration

revision = "0.2.0"
down_revision = "0.1.0"


def upgrade() -> None:
    migration.upgrade(revision, layers=context.config.attributes["layers"])
