"""`connect` and `connect_async`, which assemble a client from a connection provider and an executor."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psycopg import AsyncConnection, Connection

from pgmind.client.aio import providers as async_providers
from pgmind.client.aio.executor import AsyncExecutor
from pgmind.client.aio.mind import AsyncMind
from pgmind.client.model_cache import ModelCache
from pgmind.client.sync import providers
from pgmind.client.sync.executor import Executor
from pgmind.client.sync.mind import Mind
from pgmind.results import ProgressCallback
from pgmind.validation import validate_text

if TYPE_CHECKING:
    from psycopg_pool import AsyncConnectionPool, ConnectionPool


type Target = str | Connection[Any] | ConnectionPool[Any]
type AsyncTarget = str | AsyncConnection[Any] | AsyncConnectionPool[Any]


def connect(
    dsn: Target | None = None,
    *,
    key: str | None = None,
    space: str | None = None,
    model: str | Path | None = None,
    progress: ProgressCallback | None = None,
) -> Mind:
    """Connects to `dsn`, else to PGMIND_DSN, else to the embedded server, which is installed on first use.

    `dsn` may also be a psycopg connection or pool, which the client never closes. `key` (default: PGMIND_KEY)
    is an agent's key, `space` (default: PGMIND_SPACE) the default space, and `model` the embedding model that
    the database must use. `progress` receives a message before each slow step, such as a download.
    """
    target, key, space = _apply_environment(dsn, key, space)
    executor = Executor(providers.create_provider(target, progress), key)
    return Mind(executor, ModelCache(model, progress, is_embedded=target is None), space).__enter__()


def connect_async(
    dsn: AsyncTarget | None = None,
    *,
    key: str | None = None,
    space: str | None = None,
    model: str | Path | None = None,
    progress: ProgressCallback | None = None,
) -> AsyncMind:
    """Like `connect`, for asyncio. Await the result, or use it in `async with`."""
    target, key, space = _apply_environment(dsn, key, space)
    executor = AsyncExecutor(async_providers.create_provider(target, progress), key)
    return AsyncMind(executor, ModelCache(model, progress, is_embedded=target is None), space)


def _apply_environment(
    dsn: object, key: str | None, space: str | None
) -> tuple[object, str | None, str | None]:
    """Replaces each argument that is None with its environment variable, unless that is empty."""
    if dsn is None:
        dsn = os.environ.get("PGMIND_DSN") or None
    if key is None:
        key = os.environ.get("PGMIND_KEY") or None
    if space is None:
        space = os.environ.get("PGMIND_SPACE") or None
    return dsn, None if key is None else validate_text(key, "key"), space
