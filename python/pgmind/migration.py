"""pgmind in an application's own alembic history, online or with --sql."""

from collections.abc import Iterable, Mapping

from alembic import op
from sqlalchemy.exc import DBAPIError

from pgmind.install import schema


def upgrade(version: str, *, layers: Iterable[str] = (), model_location: str | None = None) -> None:
    """Installs this version of pgmind, or upgrades an older one to it."""
    _execute(schema.build_install_script(layers, version, model_location))


def uninstall(*, drop_memories: bool = False) -> None:
    """Removes pgmind. It fails if there are memories, unless `drop_memories`."""
    _execute(schema.build_uninstall_script(drop_memories))


def include_name(name: str | None, type_: str, parent_names: Mapping[str, str | None]) -> bool:
    """For `context.configure`: hides pgmind from autogenerate under `include_schemas=True`."""
    return (type_, name) != ("schema", "pgmind")


def _execute(script: str) -> None:
    # Sent as it is: op.execute would read ":name", and the driver "%", as parameters.
    context = op.get_context()
    if context.as_sql:
        context.impl.static_output(script)
        return
    try:
        op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
    except DBAPIError as error:
        error.statement = None  # it would bury the message
        raise
