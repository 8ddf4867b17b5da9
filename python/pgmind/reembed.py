"""Changes a database's embedding model. Each batch commits, so a new run resumes an interrupted one."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from pgmind import errors
from pgmind.client.factory import connect
from pgmind.embedding import models
from pgmind.embedding.embedder import Embedder
from pgmind.embedding.vectors import format_embedding
from pgmind.install import registration
from pgmind.results import ProgressCallback
from pgmind.server import Server

type StageCallback = Callable[[str, int, int], object]  # the stage, the memories done and their total

_MAX_PENDING_AT_SWITCH = 200  # writers wait while these memories are embedded
_FINISH_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    """The database's model after the run, and the number of memories that the run embedded."""

    model: str
    dimensions: int
    in_database: bool
    embedded: int


def reembed(
    dsn: str | None,
    model: str | None = None,
    *,
    location: str | None = None,
    client_side: bool = False,
    publish: registration.Publish | None = None,
    progress: ProgressCallback | None = None,
    advance: StageCallback | None = None,
) -> Outcome:
    """Changes to `model`, or without one completes the change that is in progress.

    `location`, `publish` and `progress` are as in `installer.install`. A database that embeds text changes to
    a model that it can't run only if `client_side` is true.
    """
    if dsn is None:
        server = Server()
        dsn, publish = server.start(progress), server.publish_model
    name, source = models.identify_model(model) if model else (None, None)
    with _open_model_change(dsn, progress, advance) as change:
        status = change.fetch_status()
        if status is None and name is None:
            raise errors.InvalidInput("no change of model is under way", "Name the model to change to.")
        if status and not status["switched"] and name not in (None, status["model"]):
            raise errors.ModelMismatch(
                f"a change to the model {status['model']} is in progress",
                "`pgmind reembed` completes it, and `pgmind reembed --abandon` cancels it.",
            )
        if status:
            change.complete(source)
        if name and source and not (status and status["model"] == name):
            new_model = registration.build_registration(
                change.connection, name, source, location, publish, progress
            )
            if change.start(new_model, client_side):
                change.complete(source)
        return change.fetch_outcome()


def abandon(
    dsn: str | None, *, progress: ProgressCallback | None = None, advance: StageCallback | None = None
) -> Outcome:
    """Cancels a change of model that has not switched yet, and deletes the new model's vectors."""
    with _open_model_change(Server().start(progress) if dsn is None else dsn, progress, advance) as change:
        status = change.fetch_status()
        if status and status["switched"]:
            raise errors.InvalidInput(
                f"the database has already switched to {status['model']}",
                "`pgmind reembed` completes the change. Name the old model to return to it.",
            )
        if status:
            change.clear_unused_vectors()
        return change.fetch_outcome()


@contextmanager
def _open_model_change(
    dsn: str, progress: ProgressCallback | None, advance: StageCallback | None
) -> Iterator[_ModelChange]:
    with errors.translate_connection_errors():
        connection = psycopg.connect(dsn, autocommit=True, prepare_threshold=None, client_encoding="utf8")
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    try:
        with connection:
            yield _ModelChange(connection, progress, advance or (lambda stage, done_count, total: None))
    except psycopg.Error as error:
        raise errors.translate(error) from None


class _ModelChange:
    def __init__(
        self, connection: psycopg.Connection[Any], progress: ProgressCallback | None, advance: StageCallback
    ) -> None:
        self.connection = connection
        self._progress = progress
        self._advance = advance
        self._mind = connect(connection)
        self._embedded_count = 0

    def fetch_status(self) -> dict[str, Any] | None:
        return next(iter(self._mind.sql("select * from pgmind.reembed_status()")), None)

    def fetch_outcome(self) -> Outcome:
        model = self._mind.model()
        return Outcome(model.name, model.dimensions, model.in_database, self._embedded_count)

    def start(self, new_model: registration.Registration, client_side: bool) -> bool:
        """Returns False if the database already uses `new_model`."""
        current_model = self._mind.model()
        if (current_model.name, current_model.dimensions) == (new_model.name, new_model.dimensions):
            return False
        if current_model.in_database and new_model.location is None and not client_side:
            raise errors.EmbedderError(
                f"the server can't load {new_model.name}, so plain SQL calls would fall back to keywords",
                "Copy the model to the server and pass --model-location, or accept that with --client-side.",
            )
        self._call_function("reembed_start(%s, %s::int, %s, %s, %s)", *new_model)
        return True

    def complete(self, source: str | None) -> None:
        status = self.fetch_status()
        if status and not status["switched"]:
            name = status["model"]
            embedder = None
            if not status["in_database"]:
                embedder = models.load(name, models.fetch(source or name, self._progress))
            # Each pass embeds what was written during the previous one, as long as the backlog shrinks.
            previous_count = float("inf")
            while (
                _MAX_PENDING_AT_SWITCH
                < (pending_count := self._embed_pending(name, embedder))
                < previous_count
            ):
                previous_count = pending_count
            with self.connection.transaction():
                self.connection.execute("set local idle_in_transaction_session_timeout = '5min'")
                while not self._call_function("reembed_switch(%s)", name):
                    self._embed_pending(name, embedder)
        self.clear_unused_vectors()

    def clear_unused_vectors(self) -> None:
        spaces = self._list_spaces()
        cleared_count, total = 0, sum(space["reached"] for space in spaces)
        for space in spaces:
            while space["reached"] and (
                row_count := self._call_function("reembed_clear(%s)", space["space"])
            ):
                cleared_count += row_count
                self._advance("Clearing", cleared_count, total)
        deadline = time.monotonic() + _FINISH_TIMEOUT_SECONDS
        while not self._call_function("reembed_finish()"):
            if time.monotonic() > deadline:
                raise errors.Error(
                    "a long transaction prevents the unused model's index from being dropped",
                    "Every other step is complete. Run the same command again after that transaction ends.",
                )
            time.sleep(0.5)

    def _embed_pending(self, name: str, embedder: Embedder | None) -> int:
        """Embeds as many memories as are pending at the start, and returns the number pending at the end."""
        spaces = self._list_spaces()
        done_count = sum(space["reached"] for space in spaces)
        total = done_count + sum(space["pending"] for space in spaces)
        for space in spaces:
            target_count = done_count + space["pending"]
            while done_count < target_count and (
                row_count := self._embed_batch(space["space"], name, embedder)
            ):
                done_count += row_count
                self._embedded_count += row_count
                self._advance("Embedding", min(done_count, total), total)
        return sum(space["pending"] for space in self._list_spaces())

    def _embed_batch(self, space: str, name: str, embedder: Embedder | None) -> int:
        """Without `embedder`, the database computes the vectors."""
        items = None
        if embedder:
            rows = self._mind.sql("select * from pgmind.reembed_next(%s)", [space])
            windows = embedder.embed_windows([row["content"] for row in rows], "passage")
            pairs = zip(rows, windows, strict=True)
            items = json.dumps(
                [{"id": row["id"], "embedding": format_embedding(vectors)} for row, vectors in pairs]
            )
        return int(self._call_function("reembed_supply(%s::jsonb, %s, %s)", items, space, name))

    def _list_spaces(self) -> list[dict[str, Any]]:
        return self._mind.sql("select * from pgmind.reembed_spaces()")

    def _call_function(self, call: str, *values: object) -> Any:
        return self._mind.sql(f"select pgmind.{call} as result", values, writes=True)[0]["result"]
