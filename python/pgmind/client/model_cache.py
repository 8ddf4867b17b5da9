"""A client's cache of its database's model description, and of the models loaded in this process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pgmind import errors
from pgmind.embedding.vectors import format_embedding
from pgmind.results import Model, ProgressCallback

if TYPE_CHECKING:
    from pgmind.embedding.embedder import Embedder, Vectors
    from pgmind.rerank import Reranker


class ModelCache:
    """Thread-safe. Loading or running a model blocks, so the asyncio client does that in a thread."""

    def __init__(
        self, model: str | Path | None, progress: ProgressCallback | None, is_embedded: bool
    ) -> None:
        self.progress = progress
        self.is_embedded = is_embedded  # whether the database is the embedded server's
        self.database_model: Model | None = None
        self.expected_name: str | None = None
        self.source: str | None = None
        if model:
            from pgmind.embedding.models import identify_model

            self.expected_name, self.source = identify_model(model)
        self._embedders: dict[str, Embedder] = {}
        self._rerankers: dict[str | None, Reranker] = {}
        self._has_failed_to_load = False
        self._lock = threading.Lock()

    def check_model(self, model: Model) -> Model:
        """Returns `model`, or raises ModelMismatch if `connect` was given another."""
        if self.expected_name not in (None, model.name):
            raise errors.ModelMismatch(
                f"this client is set to the model {self.expected_name}, but the database uses {model.name}",
                "Omit `model` to use the database's, or change the database's with `pgmind reembed`.",
            )
        return model

    @contextmanager
    def invalidate_on_mismatch(self) -> Iterator[None]:
        """After a ModelMismatch, makes the next call read the database's model again."""
        try:
            yield
        except errors.ModelMismatch:
            self.database_model = None
            raise

    def can_embed(self, model: Model) -> bool:
        """Returns whether this process can load `model`. A failed load is not repeated."""
        if not self._has_failed_to_load:
            try:
                self._load_embedder(model)
            except errors.EmbedderError:
                self._has_failed_to_load = True
        return not self._has_failed_to_load

    def embed_texts(self, model: Model, texts: Sequence[str], kind: str) -> Vectors:
        """Returns one vector for each text."""
        return self._load_embedder(model).embed(texts, kind)

    def embed_passages(self, model: Model, texts: Sequence[str]) -> list[str | list[str]]:
        """Returns the vectors of each text's windows, in the format of an item's `embedding`."""
        if not texts:
            return []
        return [
            format_embedding(windows)
            for windows in self._load_embedder(model).embed_windows(texts, "passage")
        ]

    def load_reranker(self, name: str | None) -> Reranker:
        with self._lock:
            if name not in self._rerankers:
                from pgmind.rerank import Reranker

                self._rerankers[name] = Reranker(name) if name else Reranker()
            return self._rerankers[name]

    def _load_embedder(self, model: Model) -> Embedder:
        with self._lock:
            if model.name not in self._embedders:
                from pgmind.embedding import models

                # model.location is a path on the server's host, which is this host only if it is embedded.
                if self.is_embedded and model.location:
                    directory = Path(model.location)
                else:
                    directory = models.fetch(self.source or model.name, self.progress)
                self._embedders[model.name] = models.load(model.name, directory)
            return self._embedders[model.name]
