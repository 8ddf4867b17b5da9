"""Writes every row of the schema, from one snapshot, to a backup file.

A backup is a ZIP archive of `manifest.json` and one binary COPY stream for each table. Tables, columns and
sequences are read from the catalog, so any schema version can be backed up.
"""

import io
import json
import os
import tempfile
import zipfile
from dataclasses import asdict, dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from pgmind import errors
from pgmind.install.connection import (
    Connection,
    fetch_row,
    fetch_value,
    has_extension,
    open_transaction,
)

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
BUFFER_SIZE = 1 << 20

# These describe the server and not its data. The manifest carries _install's settings.
_EXCLUDED_TABLES = ["_install", "_classifier", "_id_shift"]

_TABLES_QUERY = r"""
    select
        c.relname::text,
        array(
            select attname::text from pg_attribute
            where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = ''
            order by attnum
        ),
        array(
            select parent.relname::text from pg_constraint as k
            inner join pg_class as parent on parent.oid = k.confrelid
            where k.conrelid = c.oid and k.confrelid <> c.oid
        )
    from pg_class as c
    where c.relnamespace = 'pgmind'::regnamespace and c.relkind = 'r' and starts_with(c.relname, '_')
        and c.relname <> all(%s)
    order by c.relname
"""


@dataclass(frozen=True)
class Manifest:
    """The description of a backup's contents."""

    format_version: int
    schema_version: str
    created_at: str
    space_count: int
    memory_count: int
    settings: dict[str, Any]
    tables: dict[str, list[str]]  # the column names of each table
    sequences: dict[str, int]  # the next value of each sequence


def create_backup(dsn: str, path: Path) -> Manifest:
    """Writes a backup to `path`, readable by its owner alone. A failure leaves `path` as it was."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise errors.InvalidInput(
            f"can't write a backup to {path}: it must be a file in an existing directory"
        )
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".pgmind-", delete_on_close=False) as file:
        with (
            open_transaction(dsn) as conn,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            manifest = _write_archive(conn, archive)
        file.flush()
        os.fsync(file.fileno())
        file.close()
        Path(file.name).replace(path)
    return manifest


def list_tables(conn: Connection) -> dict[str, list[str]]:
    """Returns the columns of each table that a backup holds, with referenced tables first."""
    rows = conn.execute(_TABLES_QUERY, [_EXCLUDED_TABLES]).fetchall()
    columns = {table: column_names for table, column_names, _ in rows}
    order = TopologicalSorter({table: parents for table, _, parents in rows}).static_order()
    return {table: columns[table] for table in order if table in columns}


def get_member_name(table: str) -> str:
    return f"tables/{table}.pgcopy"


def _write_archive(conn: Connection, archive: zipfile.ZipFile) -> Manifest:
    conn.execute("set transaction isolation level repeatable read, read only")
    try:
        # LOCK takes no snapshot, so the snapshot follows any running upgrade or restore.
        conn.execute("lock table pgmind._agent in access share mode")
    except psycopg.errors.InvalidSchemaName, psycopg.errors.UndefinedTable:
        raise errors.NotInstalled("pgmind is not installed in this database") from None
    except psycopg.errors.InsufficientPrivilege:
        raise errors.PermissionDenied(
            "this role may not read pgmind's tables", "Connect as the role that installed pgmind."
        ) from None
    conn.execute("set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0")
    if has_extension(conn, "citus"):  # one connection, and so one snapshot, for each worker
        conn.execute("set local citus.multi_shard_modify_mode = sequential")

    version, settings, created_at = fetch_row(
        conn, "select version, settings, to_json(now()) from pgmind._install"
    )
    space_count, memory_count = fetch_row(conn, "select count(distinct space), count(*) from pgmind._memory")
    tables = list_tables(conn)
    for table, columns in tables.items():
        _write_table(conn, archive, table, columns)
    manifest = Manifest(
        FORMAT_VERSION,
        version,
        created_at,
        space_count,
        memory_count,
        settings,
        tables,
        _read_sequences(conn),
    )
    archive.writestr(MANIFEST_NAME, json.dumps(asdict(manifest), indent=2))
    return manifest


def _write_table(conn: Connection, archive: zipfile.ZipFile, table: str, columns: list[str]) -> None:
    statement = sql.SQL("copy (select {} from {}) to stdout (format binary)").format(
        sql.SQL(", ").join(map(sql.Identifier, columns)), sql.Identifier("pgmind", table)
    )
    with (
        archive.open(get_member_name(table), "w", force_zip64=True) as member,
        io.BufferedWriter(member, BUFFER_SIZE) as output,
        conn.cursor().copy(statement) as copy,
    ):
        output.writelines(copy)


def _read_sequences(conn: Connection) -> dict[str, int]:
    """Sequences ignore snapshots, so each value is above every id in the backup."""
    names = conn.execute(
        "select relname::text, oid::regclass::text from pg_class"
        " where relnamespace = 'pgmind'::regnamespace and relkind = 'S' and starts_with(relname, '_')"
    ).fetchall()
    return {
        name: fetch_value(conn, f"select last_value + is_called::int from {quoted_name}")
        for name, quoted_name in names
    }
