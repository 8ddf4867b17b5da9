"""Install pgmind 0.1.0."""

from alembic import context, op

from pgmind import schema

revision = "0.1.0"
down_revision = None


def upgrade() -> None:
    script = schema.script(context.config.attributes["layers"])
    # Sent as it is: op.execute would read ":name", and the driver "%", as parameters.
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
