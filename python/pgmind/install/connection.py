"""Transactions for administrative work, and the catalog queries that it shares."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from pgmind import errors
from pgmind.install.build import LOCK

type Connection = psycopg.Connection[Any]


@contextmanager
def open_transaction(dsn: str) -> Iterator[Connection]:
    """Opens a connection for one transaction. It keeps no session state, so it works through a pooler."""
    with errors.translate_connection_errors():
        conn = psycopg.connect(dsn, prepare_threshold=None, client_encoding="utf8")
    try:
        with conn:
            yield conn
    except psycopg.Error as error:
        if conn.broken:
            raise errors.translate_lost_connection(error, writes=False) from error
        raise _translate_error(error) from None


@contextmanager
def lock_installation(dsn: str) -> Iterator[Connection]:
    """Opens a transaction that holds the advisory lock of installs, upgrades and restores."""
    with open_transaction(dsn) as conn:
        # A transaction that waited for the lock must see what its holder committed.
        conn.execute(f"set transaction isolation level read committed; select {LOCK}".encode())
        yield conn


def fetch_row(conn: Connection, query: str, *parameters: object) -> tuple[Any, ...]:
    return tuple(conn.execute(query.encode(), parameters or None).fetchall()[0])


def fetch_value(conn: Connection, query: str, *parameters: object) -> Any:
    return fetch_row(conn, query, *parameters)[0]


def get_installed_version(conn: Connection) -> str | None:
    if not fetch_value(conn, "select to_regprocedure('pgmind.version()') is not null"):
        return None
    return str(fetch_value(conn, "select pgmind.version()"))


def get_enabled_layers(conn: Connection) -> list[str]:
    return list(fetch_value(conn, "select pgmind.status() -> 'layers'"))


def has_extension(conn: Connection, name: str) -> bool:
    return bool(fetch_value(conn, "select exists (select from pg_extension where extname = %s)", name))


def is_distributed(conn: Connection) -> bool:
    """Returns whether Citus has distributed the memories."""
    return has_extension(conn, "citus") and fetch_value(
        conn,
        "select exists (select from pg_dist_partition"
        " where logicalrelid = to_regclass('pgmind._memory') and partmethod = 'h')",
    )


def require_admin(conn: Connection) -> None:
    """Refuses a caller whose PGMIND_KEY or session names an agent. Postgres checks the role's privileges."""
    if get_installed_version(conn) is None:
        raise errors.NotInstalled("pgmind is not installed in this database", "Run `pgmind install`.")
    if key := os.environ.get("PGMIND_KEY"):
        conn.execute("select pgmind.login(%s)", [key])
    for (agent,) in conn.execute("select agent from pgmind.whoami() where not is_admin"):
        raise errors.PermissionDenied(f'agent "{agent}" is not an admin')


def _translate_error(error: psycopg.Error) -> errors.Error:
    """Keeps the message, detail and hint, and drops the context, which quotes a whole file of the script."""
    translated, diagnostic = errors.translate(error), error.diag
    error_class = type(translated) if isinstance(translated, errors.Error) else errors.Error
    detail = f"\nDetail: {diagnostic.message_detail}" if diagnostic.message_detail else ""
    return error_class((diagnostic.message_primary or str(error)) + detail, diagnostic.message_hint)
