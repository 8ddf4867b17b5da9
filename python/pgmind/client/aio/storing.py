"""The writes that need embeddings. Each transaction begins only after its texts are embedded."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from typing import Any

import psycopg

from pgmind import errors
from pgmind.client import chunks
from pgmind.client.aio.executor import AsyncExecutor
from pgmind.client.aio.handshake import get_model
from pgmind.client.aio.session import AsyncSession
from pgmind.client.arguments import convert_items, encode_json
from pgmind.client.concurrency import run_blocking_async
from pgmind.client.model_cache import ModelCache
from pgmind.client.statements import Statement, add_login, build_call
from pgmind.embedding.vectors import format_embedding, is_embeddable
from pgmind.results import Model, Stored, StoredMessage
from pgmind.validation import validate_text

_EMBEDDING_BATCH_SIZE = 250  # bounds the delay of a cancellation


@dataclass(frozen=True)
class _NewMessage:
    item: int
    content: str


async def store_items(
    executor: AsyncExecutor,
    models: ModelCache,
    items: Iterable[Mapping[str, Any]],
    space: str | None,
    progress: Callable[[int], object] | None,
) -> list[Stored]:
    async def write_chunks(session: AsyncSession) -> list[Stored]:
        results: list[Stored] = []
        for chunk in buffer:
            call = build_call(
                "store_many", Stored, {"items": chunk.json_array, "space": space, "model": model.name}
            )
            try:
                rows = await session.fetch(add_login(call, executor.key))
            except psycopg.Error as error:
                raise chunks.renumber_error(errors.translate(error), chunk, len(buffer))  # noqa: B904
            results += (Stored(*row) for row in rows)
            if progress:
                executor.run_callback(progress, len(results))
        return results

    with models.invalidate_on_mismatch(), closing(chunks.ChunkBuffer()) as buffer:
        model = await get_model(executor, models)
        for chunk, is_only_chunk in chunks.split_items(items, model.dimensions):
            # SQL embeds one call's items before it locks the space, but a second call already holds the lock.
            if not (model.in_database and is_only_chunk):
                await _add_embeddings(executor, models, model, chunk, space)
            buffer.append(chunk)
        return await executor.run(
            write_chunks, writes=True, multi_statement=len(buffer) > 1 or bool(progress)
        )


async def store_messages(
    executor: AsyncExecutor,
    models: ModelCache,
    messages: Iterable[Mapping[str, Any]],
    arguments: dict[str, Any],
) -> list[StoredMessage]:
    """If the database can't embed, it first asks SQL which messages are new, and embeds only those."""
    items = list(convert_items(messages, "message"))
    with models.invalidate_on_mismatch():
        model = await get_model(executor, models)
        if not model.in_database:
            conversation = {name: arguments[name] for name in ("thread", "space", "visibility")}
            conversation["messages"] = encode_json(items)
            unembedded = [
                message
                for message in await executor.fetch_results("list_new_messages", _NewMessage, conversation)
                if "embedding" not in items[message.item - 1] and is_embeddable(message.content)
            ]
            texts = [message.content for message in unembedded]
            embeddings = await run_blocking_async(models.embed_passages, model, texts)
            for message, embedding in zip(unembedded, embeddings, strict=True):
                items[message.item - 1]["embedding"] = embedding
        arguments = {**arguments, "messages": encode_json(items), "model": model.name}
        return await executor.fetch_results("store_messages", StoredMessage, arguments, writes=True)


async def update_memory(
    executor: AsyncExecutor, models: ModelCache, embedding: object, arguments: dict[str, Any]
) -> Stored:
    content = arguments["content"]
    if content is not None:
        validate_text(content, "content")
    with models.invalidate_on_mismatch():
        model = await get_model(executor, models)
        windows = None if embedding is None else format_embedding(embedding)
        if windows is None and not model.in_database and is_embeddable(content):
            [windows] = await run_blocking_async(models.embed_passages, model, [content])
        arguments = {**arguments, "embedding_windows": windows, "model": model.name}
        [stored] = await executor.fetch_results("update_memory", Stored, arguments, writes=True)
    return stored


async def _add_embeddings(
    executor: AsyncExecutor, models: ModelCache, model: Model, chunk: chunks.Chunk, space: str | None
) -> None:
    """Embeds in this process, or in the database if only the database can."""
    for indexes in batched(chunk.unembedded, _EMBEDDING_BATCH_SIZE, strict=False):
        texts = [chunk.unembedded[index] for index in indexes]
        if model.in_database and not await run_blocking_async(models.can_embed, model):
            call = Statement(
                "select embedding from pgmind.embed_passages(%s, %s, %s)", [texts, space, model.name]
            )
            embeddings = [embedding for (embedding,) in await executor.fetch_rows(call)]
        else:
            embeddings = await run_blocking_async(models.embed_passages, model, texts)
        for index, embedding in zip(indexes, embeddings, strict=True):
            chunk.add_embedding(index, embedding)
