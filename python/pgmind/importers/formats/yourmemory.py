"""YourMemory's SQLite, DuckDB and Postgres stores, opened read-only."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count, groupby
from pathlib import Path
from typing import Any

import psycopg

from pgmind import errors
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Row, Rows
from pgmind.importers.source import Source

type Query = Callable[[str], Iterator[Record]]

_NO_AGENT = "user"
_COLUMNS = [
    "id",
    "user_id",
    "content",
    "category",
    "importance",
    "recall_count",
    "created_at",
    "last_accessed_at",
    "agent_id",
    "visibility",
    "context_paths",
]


def matches_source(source: Source) -> bool:
    return _detect_engine(source.path) is not None


def read_rows(source: Source) -> Rows:
    return read_database(source.path, source.options)


def is_connection_string(origin: str, options: Options) -> bool:
    is_conninfo = options.format == "yourmemory" and "=" in origin and not Path(origin).exists()
    return is_conninfo or origin.startswith(("postgresql://", "postgres://"))


def _detect_engine(path: Path) -> str | None:
    with path.open("rb") as file:
        magic = file.read(16)
    return "sqlite" if magic == b"SQLite format 3\0" else "duckdb" if magic[8:12] == b"DUCK" else None


def read_database(origin: Path | str, options: Options) -> Rows:
    if isinstance(origin, str):
        store = _open_postgres(origin)
    else:
        store = _open_duckdb(origin) if _detect_engine(origin) == "duckdb" else _open_sqlite(origin)
    with store as (query, tables):
        sample = next(query("select * from memories limit 1"), None) if "memories" in tables else {}
        if sample is None:
            return
        if not {"id", "user_id", "content", "recall_count", "created_at"} <= sample.keys():
            raise errors.InvalidInput(
                "this is not a YourMemory store: it lacks that program's memories table"
            )
        yield Row("the start", {"type": "pgmind", "format": 1})
        if "agent_id" in sample:
            yield from _read_agents(query, tables)
        yield from _read_memories(query, tables, [column for column in _COLUMNS if column in sample], options)
        if "memory_archive" in tables:
            yield from _read_archive(query, options)
        yield Row("the end", {"type": "end"})


def _read_agents(query: Query, tables: set[str]) -> Rows:
    authors = "select user_id, agent_id from memories"
    if "memory_archive" in tables:
        authors += " union select user_id, agent_id from memory_archive"
    registered = query("select * from agent_registrations") if "agent_registrations" in tables else ()
    revoked = {agent["agent_id"]: agent.get("revoked_at") for agent in registered}
    for author in query(f"select distinct user_id, agent_id from ({authors}) as authors order by 1, 2"):
        if (name := author["agent_id"]) not in (None, _NO_AGENT):
            agent = {"type": "agent", "id": name, "name": name, "revoked_at": revoked.get(name)}
            yield Row(f"agent {name}", agent, str(author["user_id"]))


def _read_memories(query: Query, tables: set[str], columns: list[str], options: Options) -> Rows:
    """An update overwrites a row and logs the old text. Here each text is a version."""
    select = f"select {', '.join(f'm.{column}' for column in columns)}"
    if "memory_history" in tables:
        select += """, h.id as change, h.old_content, h.superseded_at
            from memories as m left join memory_history as h on h.memory_id = m.id order by m.id, h.id"""
    else:
        select += " from memories as m order by m.id"
    for id, group in groupby(query(select), lambda row: row["id"]):
        rows = list(group)
        location, owner, live = f"memory {id}", str(rows[0]["user_id"]), _build_memory(rows[0], options)
        earlier: list[Record] = []
        for row in rows:
            if row.get("old_content") not in (None, row["content"]) or (earlier and row["old_content"]):
                superseded_at = row["superseded_at"]
                earlier.append(
                    live
                    | {
                        "id": f"{id}.{row['change']}",
                        "content": row["old_content"],
                        "replaced_at": superseded_at,
                    }
                )
                live = live | {"created_at": superseded_at}
        live |= {"recalls": rows[0]["recall_count"], "last_used_at": rows[0].get("last_accessed_at")}
        versions = [*earlier, live]
        yield from (Row(location, version, owner) for version in versions)
        for old, new in zip(earlier, versions[1:], strict=True):
            yield Row(location, {"type": "version", "id": old["id"], "replaced_by": new["id"]}, owner)


def _read_archive(query: Query, options: Options) -> Rows:
    """The originals of a summary are its earlier versions."""
    archive = """select a.*, m.id as summary, m.visibility as summary_visibility
        from memory_archive as a left join memories as m on m.id = a.summary_id order by a.orig_id"""
    for row in query(archive):
        location, owner, id = (
            f"archived memory {row['orig_id']}",
            str(row["user_id"]),
            f"archived {row['orig_id']}",
        )
        row |= {"id": id, "created_at": row["created_at"] or row["archived_at"]}
        yield Row(location, _build_memory(row, options) | {"replaced_at": row["archived_at"]}, owner)
        if row["summary"] is not None and row["summary_visibility"] in ("shared", row["visibility"]):
            version = {"id": id, "replaced_by": row["summary"], "replaced_at": row["archived_at"]}
            yield Row(location, {"type": "version"} | version, owner)


def _build_memory(row: Record, options: Options) -> Record:
    importance, paths = row.get("importance"), row.get("context_paths")
    memory = {
        "type": "memory",
        "id": row["id"],
        "content": row["content"],
        "source": options.source or "YourMemory",
        "category": row.get("category"),
        "importance": round(importance, 6)
        if isinstance(importance, float)
        else importance,  # DuckDB's is a float4
        "created_at": row["created_at"],
        "visibility": row.get("visibility"),
        "metadata": {"context_paths": _parse_paths(paths)} if paths else None,
    }
    return memory if row.get("agent_id") in (None, _NO_AGENT) else memory | {"author_id": row["agent_id"]}


def _parse_paths(stored: Any) -> Any:
    try:
        return json.loads(stored)
    except TypeError, ValueError:
        return stored


def _fetch_records(cursor: Any, format_timestamp: Callable[[Any], object]) -> Iterator[Record]:
    names = [column[0] for column in cursor.description]
    while rows := cursor.fetchmany(500):
        for row in rows:
            yield {
                name: format_timestamp(value) if name.endswith("_at") and value is not None else value
                for name, value in zip(names, row, strict=True)
            }


@contextmanager
def _open_sqlite(path: Path) -> Iterator[tuple[Query, set[str]]]:
    def format_timestamp(value: Any) -> object:
        try:
            parsed = datetime.fromisoformat(value)
        except TypeError, ValueError:
            return value  # for the import to report, with its row
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).isoformat()

    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("begin")
            tables = {
                name for (name,) in connection.execute("select name from sqlite_master where type = 'table'")
            }
            yield lambda select: _fetch_records(connection.execute(select), format_timestamp), tables
    except sqlite3.Error as error:
        raise errors.InvalidInput(f"SQLite can't read it: {error}") from error


@contextmanager
def _open_duckdb(path: Path) -> Iterator[tuple[Query, set[str]]]:
    """Its timestamps are in the local time of the host that wrote them."""
    try:
        import duckdb
    except ImportError:
        raise errors.Error("reading a DuckDB file needs DuckDB", "Run: pip install duckdb") from None
    offline: Record = {"autoinstall_known_extensions": False, "enable_external_access": False}
    try:
        with duckdb.connect(path, read_only=True, config=offline) as connection:
            tables = {
                name for (name,) in connection.execute("select table_name from duckdb_tables()").fetchall()
            }
            yield (
                lambda select: _fetch_records(connection.cursor().execute(select), datetime.isoformat),
                tables,
            )
    except duckdb.Error as error:
        raise errors.InvalidInput(
            f"DuckDB can't read it: {error}", "Stop YourMemory if it is running."
        ) from error


@contextmanager
def _open_postgres(dsn: str) -> Iterator[tuple[Query, set[str]]]:
    def format_timestamp(value: datetime) -> str:
        return value.replace(tzinfo=value.tzinfo or connection.info.timezone).isoformat()

    def query(select: str) -> Iterator[Record]:
        with connection.cursor(f"rows_{next(cursors)}") as cursor:
            yield from _fetch_records(cursor.execute(select), format_timestamp)

    cursors = count()
    with errors.translate_connection_errors():
        connection = psycopg.connect(dsn, client_encoding="utf8")
    with connection:
        connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("set local datestyle = iso")
        visible = "select relname from pg_class where relkind in ('r', 'p') and pg_table_is_visible(oid)"
        yield query, {name for (name,) in connection.execute(visible)}
