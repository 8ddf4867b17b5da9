"""Connection providers for a DSN or the embedded server, the caller's pool, and the caller's connection."""

import inspect
import os
import re
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from psycopg import AsyncConnection

from pgmind import errors
from pgmind.client.aio.session import AsyncSession
from pgmind.client.concurrency import AsyncLock, AsyncSemaphore, AsyncStack, run_blocking_async, sleep_async
from pgmind.results import ProgressCallback

if TYPE_CHECKING:
    from psycopg_pool import AsyncConnectionPool

MAX_CONCURRENT_READS = 4
MAX_CONCURRENT_WRITES = 4
# A new connection loads the model again, so a call first waits this long for a busy one.
IDLE_CONNECTION_TIMEOUT_SECONDS = 0.1
RECOVERY_TIMEOUT_SECONDS = 20
RETRY_DELAY_SECONDS = 0.1

# libpq reports no SQLSTATE for a failed connection attempt.
_SERVER_RECOVERING = re.compile(
    "the database system is (starting up|shutting down|in recovery|not yet accepting)"
)
_SERVER_DOWN = re.compile("closed the connection|Connection re(fused|set)|No such file")


class AsyncConnectionProvider(Protocol):
    is_borrowed: bool  # the caller commits, and a lost connection can't be replaced

    def acquire(self, writes: bool) -> AbstractAsyncContextManager[AsyncSession]:
        """Provides a session for the exclusive use of one call."""

    async def close(self) -> None:
        """Closes the connections that the provider opened."""


class AsyncDsnProvider:
    """Opens connections on demand. Reads have their own limit, so blocked writes never block a read."""

    is_borrowed = False

    def __init__(self, dsn: str | None, progress: ProgressCallback | None) -> None:
        self._dsn = dsn  # None for the embedded server
        self._progress = progress
        self._is_closed = False
        self._reset()

    @asynccontextmanager
    async def acquire(self, writes: bool) -> AsyncIterator[AsyncSession]:
        if self._pid != os.getpid():  # after a fork, the sockets belong to the parent
            self._reset()
        async with self._write_slots if writes else self._read_slots, self._report_full_disk():
            session = await self._take_idle_session(writes) or await self._open_session()
            try:
                yield session
            finally:
                self._idle_sessions.put_nowait(session)
                if self._is_closed:
                    await self.close()

    async def close(self) -> None:
        self._is_closed = True
        while self._pid == os.getpid() and (session := await self._idle_sessions.pop(0)):
            await self._discard(session)

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._sessions: set[AsyncSession] = set()
        self._idle_sessions = AsyncStack[AsyncSession]()
        self._read_slots = AsyncSemaphore(MAX_CONCURRENT_READS)
        self._write_slots = AsyncSemaphore(MAX_CONCURRENT_WRITES)

    async def _take_idle_session(self, writes: bool) -> AsyncSession | None:
        while self._sessions and (session := await self._idle_sessions.pop(IDLE_CONNECTION_TIMEOUT_SECONDS)):
            is_usable = False
            try:
                # A read is retried on another connection, so one connection needs no check before it.
                needs_check = writes or len(self._sessions) > 1
                is_usable = session.is_idle and (not needs_check or await session.check_alive())
            finally:
                if not is_usable:
                    await self._discard(session)
            if is_usable:
                return session
        return None

    async def _open_session(self) -> AsyncSession:
        deadline = time.monotonic() + RECOVERY_TIMEOUT_SECONDS
        while True:
            dsn = await run_blocking_async(self._start_server) if self._dsn is None else self._dsn
            try:
                with errors.translate_connection_errors():
                    connection = await AsyncConnection.connect(
                        dsn, autocommit=True, client_encoding="utf8", fallback_application_name="pgmind"
                    )
            except errors.ConnectionFailed as error:
                can_restart = self._dsn is None and _SERVER_DOWN.search(error.message)
                if (
                    not (can_restart or _SERVER_RECOVERING.search(error.message))
                    or time.monotonic() > deadline
                ):
                    raise
                await sleep_async(RETRY_DELAY_SECONDS)
            else:
                self._sessions.add(session := AsyncSession(connection))
                return session

    @asynccontextmanager
    async def _report_full_disk(self) -> AsyncIterator[None]:
        """Postgres crashes if its write-ahead log can't grow, and may not tell its clients why."""
        try:
            yield
        except errors.ConnectionFailed as error:
            if self._dsn is None:
                from pgmind.server import Server, cluster

                if hint := cluster.build_disk_hint(Server()):
                    raise errors.ConnectionFailed(
                        error.message, f"{hint} {error.hint or ''}".strip()
                    ) from error
            raise

    def _start_server(self) -> str:
        from pgmind.server import Server

        return Server().start(self._progress)

    async def _discard(self, session: AsyncSession) -> None:
        self._sessions.discard(session)
        await session.connection.close()


class AsyncPoolProvider:
    """Takes connections from the caller's pool. Writes leave one of them free for reads."""

    is_borrowed = False

    def __init__(self, pool: AsyncConnectionPool[Any]) -> None:
        self._pool = pool
        self._sessions: dict[AsyncConnection[Any], AsyncSession] = {}
        # A null pool's max_size of 0 means that it has no limit.
        self._write_slots = AsyncSemaphore(max(pool.max_size - 1, 1)) if pool.max_size else nullcontext()

    @asynccontextmanager
    async def acquire(self, writes: bool) -> AsyncIterator[AsyncSession]:
        async with self._write_slots if writes else nullcontext():
            while True:  # after a server restart, every pooled connection is dead
                with errors.translate_connection_errors():
                    connection = await self._pool.getconn()
                try:
                    session = self._get_session(connection)
                    if await session.check_alive():
                        yield session
                        return
                finally:
                    await self._pool.putconn(connection)

    async def close(self) -> None:
        self._sessions.clear()

    def _get_session(self, connection: AsyncConnection[Any]) -> AsyncSession:
        if session := self._sessions.get(connection):
            return session
        for known in list(self._sessions):
            if known.closed:
                self._sessions.pop(known, None)
        return self._sessions.setdefault(connection, AsyncSession(connection))


class AsyncBorrowedProvider:
    """Serializes calls on the caller's connection."""

    is_borrowed = True

    def __init__(self, connection: AsyncConnection[Any]) -> None:
        self._session = AsyncSession(connection)
        self._lock = AsyncLock()

    @asynccontextmanager
    async def acquire(self, writes: bool) -> AsyncIterator[AsyncSession]:
        async with self._lock:
            yield self._session

    async def close(self) -> None:
        pass


def create_provider(target: Any, progress: ProgressCallback | None) -> AsyncConnectionProvider:
    """Returns the provider for a DSN, a connection or a pool. None stands for the embedded server."""
    if target is None or isinstance(target, str):
        return AsyncDsnProvider(target, progress)
    if isinstance(target, AsyncConnection):
        return AsyncBorrowedProvider(target)
    is_coroutine = inspect.iscoroutinefunction
    if hasattr(target, "getconn") and is_coroutine(target.getconn) == is_coroutine(AsyncConnection.execute):
        return AsyncPoolProvider(target)
    raise errors.InvalidInput(
        f"can't connect through a {type(target).__name__}",
        "Pass a DSN, or a psycopg 3 connection or pool. Async connections and pools need connect_async.",
    )
