"""Creates and drops ParadeDB's index. While it exists, recall takes its keyword candidates from it."""

import sqlalchemy
from sqlalchemy.dialects.postgresql import JSONB

from pgmind import errors
from pgmind.install.connection import (
    Connection,
    fetch_value,
    is_distributed,
    lock_installation,
    require_admin,
)

_INDEX = "_memory_pg_search"


def is_on(dsn: str) -> bool:
    with lock_installation(dsn) as conn:
        return _has_index(conn)


def turn_on(dsn: str) -> None:
    """Creates the index unless it exists. Writers are blocked meanwhile."""
    with lock_installation(dsn) as conn:
        require_admin(conn)
        if is_distributed(conn):
            raise errors.InvalidInput("a database that is distributed on Citus can't use the pg_search index")
        version = fetch_value(
            conn,
            "select max(extversion) from pg_extension"
            " where extname = 'pg_search' and to_regproc('pgmind._search_pg_search') is not null",
        )
        if version is None:
            raise errors.NotInstalled(
                "this database has no pg_search layer",
                "Add pg_search to the server's shared_preload_libraries, then run `pgmind install`.",
            )
        if not _has_index(conn):
            statement = sqlalchemy.schema.CreateIndex(_define_index(tuple(map(int, version.split(".")[:2]))))
            dialect = sqlalchemy.make_url("postgresql+psycopg://").get_dialect()()
            conn.execute(str(statement.compile(dialect=dialect)).encode())


def turn_off(dsn: str) -> None:
    with lock_installation(dsn) as conn:
        require_admin(conn)
        conn.execute(f"drop index if exists pgmind.{_INDEX}".encode())


def _has_index(conn: Connection) -> bool:
    return bool(fetch_value(conn, f"select to_regclass('pgmind.{_INDEX}') is not null"))


def _define_index(version: tuple[int, ...]) -> sqlalchemy.Index:
    try:
        from paradedb import ParadeDBField, tokenizer
    except ModuleNotFoundError as error:
        raise errors.Error(
            "this needs the Python package sqlalchemy-paradedb", "Run: pip install sqlalchemy-paradedb"
        ) from error

    memory = sqlalchemy.Table(
        "_memory",
        sqlalchemy.MetaData(schema="pgmind"),
        sqlalchemy.Column("id", sqlalchemy.BigInteger),
        sqlalchemy.Column("space", sqlalchemy.Text),
        sqlalchemy.Column("audience", sqlalchemy.BigInteger),
        sqlalchemy.Column("length", sqlalchemy.Integer),
        sqlalchemy.Column("terms", JSONB),
    )
    # pgmind's own terms, so that both indexes tokenize alike. The expression calls no pgmind function,
    # because an upgrade drops those.
    json_strings = tokenizer.regex_pattern('"[^"]+"', options={"alias": "keywords", "lowercase": False})
    index = sqlalchemy.Index(
        _INDEX,
        ParadeDBField(memory.c.id),
        ParadeDBField(memory.c.space, tokenizer=tokenizer.literal()),
        ParadeDBField(memory.c.audience),
        ParadeDBField(memory.c.length),
        ParadeDBField(sqlalchemy.cast(memory.c.terms, sqlalchemy.Text), tokenizer=json_strings),
        postgresql_using="paradedb" if version >= (0, 25) else "bm25",
        # Rows in the mutable segment are indexed again by every search.
        postgresql_with={"mutable_segment_rows": 0, **({"key_field": "id"} if version < (0, 26) else {})},
    )
    memory.append_constraint(index)
    return index
