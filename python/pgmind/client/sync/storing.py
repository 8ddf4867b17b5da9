# Generated from ../aio/storing.py by `python -m tools.generate_sync_client`. Do not edit.
"""Stores any number of items in one transaction, which begins only after all of them are embedded."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from itertools import batched
from typing import Any

import psycopg

from pgmind import errors
from pgmind.client import chunks
from pgmind.client.concurrency import run_blocking
from pgmind.client.model_cache import ModelCache
from pgmind.client.statements import Statement, add_login, build_call
from pgmind.client.sync.executor import Executor
from pgmind.client.sync.handshake import get_model
from pgmind.client.sync.session import Session
from pgmind.results import Model, Stored

_EMBEDDING_BATCH_SIZE = 250  # bounds the delay of a cancellation


def store_items(
    executor: Executor,
    models: ModelCache,
    items: Iterable[Mapping[str, Any]],
    space: str | None,
    progress: Callable[[int], object] | None,
) -> list[Stored]:
    def write_chunks(session: Session) -> list[Stored]:
        results: list[Stored] = []
        for chunk in buffer:
            call = build_call(
                "store_many", Stored, {"items": chunk.json_array, "space": space, "model": model.name}
            )
            try:
                rows = session.fetch(add_login(call, executor.key))
            except psycopg.Error as error:
                raise chunks.renumber_error(errors.translate(error), chunk, len(buffer))  # noqa: B904
            results += (Stored(*row) for row in rows)
            if progress:
                executor.run_callback(progress, len(results))
        return results

    with models.invalidate_on_mismatch(), closing(chunks.ChunkBuffer()) as buffer:
        model = get_model(executor, models)
        for chunk, is_only_chunk in chunks.split_items(items, model.dimensions):
            # SQL embeds one call's items before it locks the space, but a second call already holds the lock.
            if not (model.in_database and is_only_chunk):
                _add_embeddings(executor, models, model, chunk, space)
            buffer.append(chunk)
        return executor.run(write_chunks, writes=True, multi_statement=len(buffer) > 1 or bool(progress))


def _add_embeddings(
    executor: Executor, models: ModelCache, model: Model, chunk: chunks.Chunk, space: str | None
) -> None:
    """Embeds in this process, or in the database if only the database can."""
    for indexes in batched(chunk.unembedded, _EMBEDDING_BATCH_SIZE, strict=False):
        texts = [chunk.unembedded[index] for index in indexes]
        if model.in_database and not run_blocking(models.can_embed, model):
            call = Statement(
                "select embedding from pgmind.embed_passages(%s, %s, %s)", [texts, space, model.name]
            )
            embeddings = [embedding for (embedding,) in executor.fetch_rows(call)]
        else:
            embeddings = run_blocking(models.embed_passages, model, texts)
        for index, embedding in zip(indexes, embeddings, strict=True):
            chunk.add_embedding(index, embedding)
