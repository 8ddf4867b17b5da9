"""Detects the optional layers that a server supports."""

import psycopg
from psycopg import sql

from pgmind.install import build
from pgmind.install.connection import Connection, has_extension


def detect_layers(conn: Connection, *, plpython: bool = True) -> list[str]:
    """Returns the layers whose extensions this role can create, and whose modules the server can import."""
    return [
        layer.name
        for layer in build.list_layers()
        if (plpython or "plpython3u" not in layer.extensions) and _is_supported(conn, layer)
    ]


def _is_supported(conn: Connection, layer: build.Layer) -> bool:
    try:
        with conn.transaction(force_rollback=True):
            for name in ("vector", *layer.extensions):  # pg_search 0.25 and later requires vector
                if not has_extension(conn, name):
                    conn.execute(sql.SQL("create extension {}").format(sql.Identifier(name)))
            if "plpython3u" in layer.extensions:
                imports = f"import {', '.join(('sys', *layer.imports))}"
                conn.execute(sql.SQL("do language plpython3u {}").format(imports))
    except psycopg.Error:
        if conn.broken:
            raise
        return False
    return True
