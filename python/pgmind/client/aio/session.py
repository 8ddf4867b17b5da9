"""One psycopg connection, with the state that the client caches for it."""

import selectors
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import AsyncConnection, AsyncCursor, IsolationLevel
from psycopg.pq import TransactionStatus
from psycopg.rows import AsyncRowFactory, tuple_row

from pgmind.client.adapters import register_adapters
from pgmind.client.statements import Statement

# poll is one system call and epoll four. Windows has only select.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_INSPECT = Statement("select pg_backend_pid(), current_setting('default_transaction_isolation')")


class AsyncSession:
    def __init__(self, connection: AsyncConnection[Any]) -> None:
        self.connection = connection
        self.is_inspected = False
        self._default_isolation = ""
        self.is_direct = False  # whether session state persists, which a pooler may prevent
        # A cursor caches the adapters of its last query, so reusing it is faster.
        self._cursors: dict[AsyncRowFactory[Any], AsyncCursor[Any]] = {}

    @property
    def status(self) -> int:
        return self.connection.pgconn.transaction_status

    @property
    def is_idle(self) -> bool:
        return self.status == TransactionStatus.IDLE

    @property
    def is_read_committed(self) -> bool:
        """Whether a transaction that names no isolation level runs at READ COMMITTED."""
        if self.connection.autocommit or self.connection.isolation_level is None:
            return self._default_isolation == "read committed"
        return self.connection.isolation_level == IsolationLevel.READ_COMMITTED

    async def inspect(self) -> None:
        """Reads the default isolation level, and detects a pooler. An idle connection stays idle."""
        was_idle = self.is_idle
        try:
            [(backend_pid, self._default_isolation)] = await self.fetch(_INSPECT)
        finally:
            if was_idle:
                await self.rollback()
        # A pooler reports a PID of its own, and may not preserve prepared statements.
        self.is_direct = backend_pid == self.connection.info.backend_pid
        self.is_inspected = True

    async def fetch(self, statement: Statement, row_factory: AsyncRowFactory[Any] = tuple_row) -> list[Any]:
        cursor = self._cursors.get(row_factory)
        if cursor is None:
            cursor = self._cursors[row_factory] = AsyncCursor(self.connection, row_factory=row_factory)
            register_adapters(cursor.adapters)
        # Binary results don't depend on DateStyle.
        await cursor.execute(
            statement.query, statement.values, prepare=None if self.is_direct else False, binary=True
        )
        return [] if cursor.rownumber is None else await cursor.fetchall()

    async def run_command(self, command: str) -> None:
        await AsyncCursor(self.connection).execute(command, prepare=False)

    async def rollback(self) -> None:
        """Rolls back, and ignores a lost connection so that the original error propagates."""
        with suppress(psycopg.Error):
            await self.connection.rollback()

    async def check_alive(self) -> bool:
        # A server that ends the connection makes the socket readable. Otherwise no round trip is needed.
        if not self.connection.closed and _is_readable(self.connection.fileno()):
            with suppress(psycopg.Error):
                await self.run_command("")
            await self.rollback()
        return not self.connection.closed


def _is_readable(descriptor: int) -> bool:
    with _Selector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(0))
