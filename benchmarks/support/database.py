"""The pgmind under test. Benchmarks write only to spaces whose names start with `benchmark/`."""

import argparse
import os
import platform
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psycopg

import pgmind
from benchmarks.datasets.public import Document
from benchmarks.support.common import SOURCE, compute_fingerprint
from benchmarks.support.vectors import VectorCache
from pgmind.install import installer
from pgmind.server import Server

DEFAULTS_SPACE = "benchmark/defaults"  # a space that shows the default settings


def add_options(arguments: argparse.ArgumentParser) -> None:
    arguments.add_argument(
        "--dsn", help="a database to install pgmind in (default: an embedded server of its own, in the cache)"
    )
    arguments.add_argument("--model", help="the embedding model, by name or directory")
    arguments.add_argument(
        "--location", help="the model's directory on the server, for it to embed by itself"
    )
    arguments.add_argument("--reload", action="store_true", help="load the spaces again, even those kept")


@dataclass
class Database:
    dsn: str
    mind: pgmind.Mind
    vectors: VectorCache
    reload: bool
    home: Path | None = None  # of the embedded server, if it is one

    def describe(self) -> str:
        model = self.mind.model()
        (server,) = self.mind.sql(
            "select current_setting('server_version') as postgres, extversion as pgvector"
            " from pg_extension where extname = 'vector'"
        )
        return (
            f"pgmind {self.mind.version()}, Postgres {server['postgres']}, pgvector {server['pgvector']}. "
            f"{model.name}, run in {'the database' if model.in_database else 'Python'}. "
            f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores."
        )

    def count(self, space: str, *, dormant: bool = False) -> int:
        """How many memories are live, or with `dormant` how many of those are dormant."""
        (row,) = self.mind.sql(
            "select count(*) from pgmind.memories"
            " where space = %s and state = 'live' and (dormant or not %s)",
            [space, dormant],
        )
        return int(row["count"])

    def reuse_space(self, space: str) -> bool:
        """Returns whether an earlier run loaded `space`, and resets any setting that the run changed."""
        defaults = self.settings(DEFAULTS_SPACE)
        for name, value in self.settings(space).items():
            if value != defaults[name]:
                self.mind.configure(name, None, space=space)
        if self.reload:
            self.mind.forget_space(space)
        return self.count(space) > 0

    def load(self, space: str, documents: Sequence[Document]) -> None:
        """Store all the documents or none, without their labels."""
        vectors = self.vectors.passages([document.content for document in documents])
        items = (
            {
                "content": document.content,
                "source": SOURCE,
                "created_at": document.created_at,
                "thread": document.thread,
                "speaker": document.speaker,
                "embedding": windows,
            }
            for document, windows in zip(documents, vectors, strict=True)
        )
        self.mind.store_many(items, space=space)

    def undo_stores(self, space: str, stored: Sequence[pgmind.Stored]) -> None:
        """Forgets the `stored` memories, and restores the versions that they replaced."""
        for memory in reversed(stored):
            if memory.action == "reinforced":
                continue
            if memory.action != "new":
                for version in self.mind.history(memory.id, space=space):
                    if version.replaced_by == memory.id:
                        self.mind.restore(version.id, space=space)
            self.mind.forget(memory.id, space=space)

    def vacuum(self) -> None:
        with psycopg.connect(self.dsn, autocommit=True) as connection:
            connection.execute("vacuum (analyze)")

    def warm_up(self) -> None:
        """Runs maintenance and vacuum, and loads the tables into shared buffers."""
        self.mind.maintain()
        self.vacuum()
        self.prewarm_tables()

    def prewarm_tables(self) -> None:
        if self.home:  # another server may lack pg_prewarm
            self.mind.sql("create extension if not exists pg_prewarm")
            self.mind.sql(
                "select pg_prewarm(oid) from pg_class where relnamespace = 'pgmind'::regnamespace"
                " and relkind in ('r', 'i') and relname !~ '^_(posting$|audit)'"
            )

    def settings(self, space: str) -> dict[str, object]:
        return {setting.name: setting.value for setting in self.mind.settings(space=space)}

    @contextmanager
    def override_settings(self, spaces: Sequence[str], values: Mapping[str, str]) -> Iterator[None]:
        """Sets `values` in `spaces` until the context exits. Settings that had their default are reset."""
        defaults = self.settings(DEFAULTS_SPACE)
        with ExitStack() as undo:
            for space in spaces:
                before = self.settings(space)
                for name, value in values.items():
                    self.mind.configure(name, value, space=space)
                    earlier = None if before[name] == defaults[name] else before[name]
                    undo.callback(self.mind.configure, name, earlier, space=space)
            yield

    @contextmanager
    def log_in_agent(self, space: str) -> Iterator[pgmind.Mind]:
        """The same connection, with the key of a new agent of the space."""
        name = f"benchmark-{uuid.uuid4().hex[:8]}"
        key = self.mind.register_agent(name, space=space)
        try:
            yield self.mind.using(key=key)
        finally:
            self.mind.revoke_agent(name, space=space)


@contextmanager
def _install_database(options: argparse.Namespace, home: Path | None) -> Iterator[str]:
    if options.dsn:
        installer.install(options.dsn, model=options.model, location=options.location)
        yield options.dsn
        return
    server = Server(home)
    with patch.dict(os.environ, PGMIND_MAINTAIN_SECONDS="0"):  # background work would distort timings
        dsn = server.start()
    try:
        installer.install(dsn, model=options.model, publish=server.publish_model)
        yield dsn
    finally:
        server.stop()


@contextmanager
def connect(options: argparse.Namespace, name: object = "") -> Iterator[Database]:
    """The database at `--dsn`, or else the embedded server that the cache keeps under this name."""
    home = (
        None
        if options.dsn
        else Path(options.cache, f"server-{compute_fingerprint([options.model or ''])}{name}")
    )
    with _install_database(options, home) as dsn, pgmind.connect(dsn) as mind:
        yield Database(dsn, mind, VectorCache(options.cache, mind.model().name), options.reload, home)
