"""Restores a backup in one transaction: installs its schema version, loads its rows, and upgrades."""

import json
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from psycopg import sql
from psycopg.types.json import Jsonb

from pgmind import __version__, errors
from pgmind.embedding import models
from pgmind.install import backup, installer, registration, schema
from pgmind.install.backup import Manifest
from pgmind.install.connection import (
    Connection,
    fetch_value,
    get_enabled_layers,
    get_installed_version,
    has_extension,
    is_distributed,
    lock_installation,
    require_admin,
)
from pgmind.install.layers import detect_layers
from pgmind.install.registration import Publish
from pgmind.install.version import check_version
from pgmind.results import ProgressCallback
from pgmind.server import Server


def restore_backup(dsn: str | None, path: Path, progress: ProgressCallback | None = None) -> Manifest:
    """Restores the backup at `path` into a database without memories, or with None the embedded server's."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(archive)
            publish = None
            if dsn is None:
                server = Server()
                dsn, publish = server.start(progress), server.publish_model
            with lock_installation(dsn) as conn:
                _restore_archive(conn, archive, manifest, publish, progress)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise errors.InvalidInput(
            f"{path} is damaged, or is not a pgmind backup: {error}",
            "`pgmind backup create` writes backups. For a file from `pgmind export`, use `pgmind import`.",
        ) from None
    return manifest


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    try:
        fields = json.loads(archive.read(backup.MANIFEST_NAME))
        version = fields["schema_version"]
        is_supported = fields["format_version"] == backup.FORMAT_VERSION and version in schema.list_versions()
        if not is_supported:
            raise errors.VersionMismatch(
                f"the backup is of pgmind {version}, which this client ({__version__}) can't restore",
                f"Upgrade the client to pgmind {version} or later.",
            )
        manifest = Manifest(**fields)
        for table in manifest.tables:
            archive.getinfo(backup.get_member_name(table))
    except (KeyError, TypeError, ValueError) as error:
        raise zipfile.BadZipFile(error) from None
    return manifest


def _restore_archive(
    conn: Connection,
    archive: zipfile.ZipFile,
    manifest: Manifest,
    publish: Publish | None,
    progress: ProgressCallback | None,
) -> None:
    conn.execute("set local statement_timeout = 0")
    old_locations = {}
    if installed_version := get_installed_version(conn):
        _check_target(conn, installed_version)
        old_locations = dict(conn.execute("select name, location from pgmind._model").fetchall())
    if installed_version != manifest.schema_version:
        _install_version(conn, manifest.schema_version, is_installed=installed_version is not None)
    _load_rows(conn, archive, manifest)
    installer.upgrade_schema(conn, manifest.schema_version)
    _relocate_models(conn, old_locations, publish, progress)
    _rebuild_derived_objects(conn)


def _check_target(conn: Connection, installed_version: str) -> None:
    if installed_version not in schema.list_versions():
        check_version(installed_version)
    require_admin(conn)
    if is_distributed(conn):
        raise errors.InvalidInput(
            "a backup can't be restored into distributed tables",
            "Restore into a database that is not distributed, then call pgmind.distribute().",
        )
    # The first test refuses without blocking callers. The second sees a store that committed meanwhile.
    for statement in ("", "lock table pgmind._agent, pgmind._memory"):
        conn.execute(statement.encode())
        if fetch_value(conn, "select exists (select from pgmind._memory)"):
            raise errors.InvalidInput(
                "the target database holds memories, which a restore would replace",
                "Restore into a new database or a new PGMIND_HOME.",
            )


def _install_version(conn: Connection, version: str, *, is_installed: bool) -> None:
    """Installs `version`. It replaces an existing install, by the same route and with the same layers."""
    is_extension = has_extension(conn, "pgmind")
    layers = detect_layers(conn)
    if is_installed:
        layers = [name for name in get_enabled_layers(conn) if name in layers]
        conn.execute(schema.build_uninstall_script().encode())
    if is_extension:
        conn.execute(sql.SQL("create extension pgmind version {}").format(version))
    else:
        conn.execute(schema.build_install_script(layers, version).encode())


def _load_rows(conn: Connection, archive: zipfile.ZipFile, manifest: Manifest) -> None:
    tables = backup.list_tables(conn)
    if differing := sorted(tables.keys() ^ manifest.tables.keys()):
        raise errors.VersionMismatch(
            f"the backup and pgmind {manifest.schema_version} differ in these tables: {', '.join(differing)}"
        )
    names = sql.SQL(", ").join(sql.Identifier("pgmind", table) for table in tables)
    conn.execute(sql.SQL("truncate {}").format(names))
    conn.execute("update pgmind._install set settings = %s where only_row", [Jsonb(manifest.settings)])
    for table in tables:
        if table == "_vector":
            _drop_vector_indexes(conn)
        statement = sql.SQL("copy {} ({}) from stdin (format binary)").format(
            sql.Identifier("pgmind", table), sql.SQL(", ").join(map(sql.Identifier, manifest.tables[table]))
        )
        with archive.open(backup.get_member_name(table)) as member, conn.cursor().copy(statement) as copy:
            while block := member.read(backup.BUFFER_SIZE):
                copy.write(block)
    for name, next_value in manifest.sequences.items():  # unlike setval, RESTART is transactional
        conn.execute(
            sql.SQL("alter sequence {} restart with {}").format(sql.Identifier("pgmind", name), next_value)
        )
    conn.execute(sql.SQL("analyze {}").format(names))


def _drop_vector_indexes(conn: Connection) -> None:
    """They belong to the target's model, and building an index after a load is quicker than updating it."""
    for (name,) in conn.execute(
        "select c.relname from pg_class as c inner join pg_am as a on a.oid = c.relam"
        " where c.relnamespace = 'pgmind'::regnamespace and a.amname = 'hnsw'"
    ).fetchall():
        conn.execute(sql.SQL("drop index {}").format(sql.Identifier("pgmind", name)))


def _relocate_models(
    conn: Connection,
    old_locations: dict[str, str],
    publish: Publish | None,
    progress: ProgressCallback | None,
) -> None:
    """Points each model at files that this server can load. Calibration, and so every score, is unchanged."""
    for model_id, name, backup_location in conn.execute(
        "select id, name, location from pgmind._model"
    ).fetchall():
        location = None
        if registration.has_embedder(conn):
            # The embedded server always gets its own copy, so that the new home is self-contained.
            candidates = [old_locations.get(name), backup_location]
            if publish or not any(registration.try_model(conn, name, path) for path in candidates):
                with suppress(errors.EmbedderError):
                    directory = models.fetch(name, progress)
                    candidates.insert(0, str(publish(directory) if publish else directory))
            location = next((path for path in candidates if registration.try_model(conn, name, path)), None)
            if location is None and progress:
                progress(f"The server can't load the model {name}: run `pgmind install --model-location`.")
        conn.execute("update pgmind._model set location = %s where id = %s", [location, model_id])


def _rebuild_derived_objects(conn: Connection) -> None:
    conn.execute("select pgmind._create_hnsw(m) from pgmind._model as m where m.is_current")
    # Citus workers and logical replication assign ids that the source's sequences have not reached.
    conn.execute("select pgmind._repair_sequences(s) from pgmind._list_spaces_to_check() as s")
    for (name,) in conn.execute(
        "select relname from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'm'"
        " and starts_with(relname, '_') order by oid"
    ).fetchall():
        conn.execute(sql.SQL("refresh materialized view {}").format(sql.Identifier("pgmind", name)))
