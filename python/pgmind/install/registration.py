"""Builds the arguments that register a model, which depend on whether the server can run it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from pgmind import errors
from pgmind.embedding import embedder, models
from pgmind.install.connection import fetch_value
from pgmind.results import ProgressCallback

type Publish = Callable[[Path], Path]  # copies a model's directory to a path that the server can read


class Registration(NamedTuple):
    """The arguments of register_model and reembed_start."""

    name: str
    dimensions: int
    queries: str | None = None
    passages: str | None = None
    location: str | None = None


def build_registration(
    conn: psycopg.Connection[Any],
    name: str,
    source: str,
    location: str | None,
    publish: Publish | None,
    progress: ProgressCallback | None,
) -> Registration:
    """Loads the model on the server, from `location` or this machine's copy, or else in this process."""
    if location:
        return Registration(name, _measure_dimensions(conn, name, location), location=location)
    directory = models.fetch(source, progress)
    server_path = str(publish(directory) if publish else directory)
    if dimensions := try_model(conn, name, server_path):
        return Registration(name, dimensions, location=server_path)

    local = models.load(name, directory)
    texts = conn.execute("select query, passage from pgmind.calibration_texts()").fetchall()
    queries = _format_vectors(local.embed([query for query, _ in texts], "query"))
    passages = _format_vectors(local.embed([passage for _, passage in texts], "passage"))
    return Registration(name, local.dimensions, queries, passages)


def has_embedder(conn: psycopg.Connection[Any]) -> bool:
    return bool(fetch_value(conn, "select to_regproc('pgmind._run_embedder') is not null"))


def try_model(conn: psycopg.Connection[Any], name: str, location: str | None) -> int:
    """Returns the model's dimensions, or 0 if the server has no embedder or can't load it from `location`."""
    try:
        return _measure_dimensions(conn, name, location)
    except psycopg.Error as error:
        if error.sqlstate != errors.EmbedderError.sqlstate:
            raise
        return 0


def _measure_dimensions(conn: psycopg.Connection[Any], name: str, location: str | None) -> int:
    with conn.transaction():
        return int(conn.execute("select pgmind.model_width(%s, %s)", (name, location)).fetchall()[0][0])


def _format_vectors(vectors: Any) -> str:
    """Returns an untyped array literal, because pgvector may be in any schema."""
    return "{" + ",".join(f'"{embedder.format_vector(vector)}"' for vector in vectors) + "}"
