"""Installs, upgrades and removes the schema, with the layers that the server supports and a model."""

import io
from dataclasses import dataclass

from psycopg import sql

from pgmind import __version__, errors
from pgmind.embedding.models import identify_model
from pgmind.install import backup, registration, schema
from pgmind.install.connection import (
    Connection,
    fetch_row,
    fetch_value,
    get_enabled_layers,
    get_installed_version,
    has_extension,
    lock_installation,
)
from pgmind.install.layers import detect_layers
from pgmind.install.registration import Publish
from pgmind.install.version import check_version, parse_version
from pgmind.results import ProgressCallback
from pgmind.server import Server


@dataclass(frozen=True)
class Installation:
    """The state of the database after `install`."""

    version: str
    created: bool  # false if the schema already existed
    model: str
    in_database: bool


def install(
    dsn: str | None,
    *,
    model: str | None = None,
    location: str | None = None,
    plpython: bool = True,
    publish: Publish | None = None,
    progress: ProgressCallback | None = None,
) -> Installation:
    """Installs pgmind in the database at `dsn`. With None, installs or upgrades the embedded server's.

    A repeated call adds the layers that the server now supports, and repairs the model's registration.
    `model` is a name or a directory. `location` is a directory on the server that holds the model's files.
    Without one, the server tries this machine's copy, or the directory that `publish` copies it to.
    """
    server = None
    if dsn is None:
        server = Server()
        dsn, publish = server.start(progress), server.publish_model
    with lock_installation(dsn) as conn:
        old_version = get_installed_version(conn)
        if old_version is None:
            _run_revisions(conn, schema.list_versions()[-2], detect_layers(conn, plpython=plpython))
        elif server and parse_version(old_version) < parse_version(__version__):
            backup_path = server.home / "backups" / f"pgmind-{old_version}.zip"
            if progress:
                progress(f"Upgrading pgmind {old_version} to {__version__}, after a backup to {backup_path}")
            backup_path.parent.mkdir(mode=0o700, exist_ok=True)
            backup.create_backup(dsn, backup_path)
            upgrade_schema(conn, old_version)
        else:
            check_version(old_version)
            new_layers = {*detect_layers(conn, plpython=plpython)} - {*get_enabled_layers(conn)}
            if new_layers and not has_extension(conn, "pgmind"):
                conn.execute(schema.build_reapply_script(new_layers).encode())
        _register_model(conn, model, location, publish, progress)
        name, in_database = fetch_row(conn, "select name, in_database from pgmind.model()")
    if server and old_version not in (None, __version__):
        server.start_maintenance_worker()  # a server that an older version started lacks this version's
    return Installation(__version__, old_version is None, name, in_database)


def upgrade(dsn: str | None, *, reapply: bool = False, progress: ProgressCallback | None = None) -> str:
    """Upgrades the schema to this package's version in one transaction, and returns its previous version."""
    with lock_installation(Server().start(progress) if dsn is None else dsn) as conn:
        old_version = get_installed_version(conn)
        if old_version is None:
            raise errors.NotInstalled("pgmind is not installed in this database", "Run `pgmind install`.")
        if old_version == __version__ and reapply:
            if has_extension(conn, "pgmind"):
                raise errors.InvalidInput("pgmind is an extension here: only its scripts may create objects")
            conn.execute(schema.build_reapply_script().encode())
        elif dsn is not None:
            upgrade_schema(conn, old_version)
    if dsn is None and old_version != __version__:
        install(None, progress=progress)  # takes a backup, then upgrades
    return old_version


def update_runtime(progress: ProgressCallback) -> dict[str, str]:
    """Updates the embedded server's programs and its pgvector extension. Returns the changed versions."""
    server = Server()
    changes = server.update_runtime(progress)
    with lock_installation(server.dsn) as conn:
        if has_extension(conn, "vector"):
            conn.execute("alter extension vector update")
    return changes


def uninstall(dsn: str, *, drop_memories: bool = False) -> None:
    """Removes pgmind. Fails if other objects depend on it, or it holds memories and not `drop_memories`."""
    with lock_installation(dsn) as conn:
        conn.execute(schema.build_uninstall_script(drop_memories).encode())


def upgrade_schema(conn: Connection, old_version: str) -> None:
    """Upgrades from `old_version` in the connection's transaction. A newer schema raises VersionMismatch."""
    if parse_version(old_version) >= parse_version(__version__):
        check_version(old_version)
    elif has_extension(conn, "pgmind"):
        conn.execute(sql.SQL("alter extension pgmind update to {}").format(__version__))
    else:
        # A database that uses PL/Python gains the new version's PL/Python layers.
        # The table is read directly, as status() fails in a restored dump of a distributed database.
        old_layers = fetch_value(conn, "select layers from pgmind._install")
        uses_plpython = any(name.startswith("plpython/") for name in old_layers)
        supported = detect_layers(conn) if uses_plpython else []
        _run_revisions(conn, old_version, [name for name in supported if name.startswith("plpython/")])


def _register_model(
    conn: Connection,
    model: str | None,
    location: str | None,
    publish: Publish | None,
    progress: ProgressCallback | None,
) -> None:
    """Registers `model`, or the current model again if it is uncalibrated or the server can't load it."""
    name, is_calibrated, old_location = fetch_row(
        conn, "select name, calibrated, location from pgmind.model()"
    )
    new_name, source = identify_model(model) if model else (name, name)
    is_unloadable = registration.has_embedder(conn) and not registration.try_model(conn, name, old_location)
    if not is_calibrated or new_name != name or location or is_unloadable:
        arguments = registration.build_registration(conn, new_name, source, location, publish, progress)
        if arguments.location is None:
            conn.execute("update pgmind._model set location = null where is_current")
        conn.execute("select pgmind.register_model(%s, %s::int, %s, %s, %s)", arguments)


def _run_revisions(conn: Connection, start_revision: str, layers: list[str]) -> None:
    """Runs the alembic revisions after `start_revision`. In an empty database, one installs its version."""
    import alembic.command
    import alembic.config

    script = io.StringIO()
    config = alembic.config.Config(attributes={"layers": layers}, output_buffer=script)
    config.set_main_option("script_location", str(schema.MIGRATIONS).replace("%", "%%"))
    alembic.command.upgrade(config, f"{start_revision}:head", sql=True)
    conn.execute(script.getvalue().encode())
