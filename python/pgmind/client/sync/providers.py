# Generated from ../aio/providers.py by `python -m tools.generate_sync_client`. Do not edit.
"""Connection providers for a DSN or the embedded server, the caller's pool, and the caller's connection."""

import inspect
import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from psycopg import Connection

from pgmind import errors
from pgmind.client.concurrency import Lock, Semaphore, Stack, run_blocking, sleep
from pgmind.client.sync.session import Session
from pgmind.results import ProgressCallback

if TYPE_CHECKING:
    from psycopg_pool import ConnectionPool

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


class ConnectionProvider(Protocol):
    is_borrowed: bool  # the caller commits, and a lost connection can't be replaced

    def acquire(self, writes: bool) -> AbstractContextManager[Session]:
        """Provides a session for the exclusive use of one call."""

    def close(self) -> None:
        """Closes the connections that the provider opened."""


class DsnProvider:
    """Opens connections on demand. Reads have their own limit, so blocked writes never block a read."""

    is_borrowed = False

    def __init__(self, dsn: str | None, progress: ProgressCallback | None) -> None:
        self._dsn = dsn  # None for the embedded server
        self._progress = progress
        self._is_closed = False
        self._reset()

    @contextmanager
    def acquire(self, writes: bool) -> Iterator[Session]:
        if self._pid != os.getpid():  # after a fork, the sockets belong to the parent
            self._reset()
        with self._write_slots if writes else self._read_slots, self._report_full_disk():
            session = self._take_idle_session(writes) or self._open_session()
            try:
                yield session
            finally:
                self._idle_sessions.put_nowait(session)
                if self._is_closed:
                    self.close()

    def close(self) -> None:
        self._is_closed = True
        while self._pid == os.getpid() and (session := self._idle_sessions.pop(0)):
            self._discard(session)

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._sessions: set[Session] = set()
        self._idle_sessions = Stack[Session]()
        self._read_slots = Semaphore(MAX_CONCURRENT_READS)
        self._write_slots = Semaphore(MAX_CONCURRENT_WRITES)

    def _take_idle_session(self, writes: bool) -> Session | None:
        while self._sessions and (session := self._idle_sessions.pop(IDLE_CONNECTION_TIMEOUT_SECONDS)):
            is_usable = False
            try:
                # A read is retried on another connection, so one connection needs no check before it.
                needs_check = writes or len(self._sessions) > 1
                is_usable = session.is_idle and (not needs_check or session.check_alive())
            finally:
                if not is_usable:
                    self._discard(session)
            if is_usable:
                return session
        return None

    def _open_session(self) -> Session:
        deadline = time.monotonic() + RECOVERY_TIMEOUT_SECONDS
        while True:
            dsn = run_blocking(self._start_server) if self._dsn is None else self._dsn
            try:
                with errors.translate_connection_errors():
                    connection = Connection.connect(
                        dsn, autocommit=True, client_encoding="utf8", fallback_application_name="pgmind"
                    )
            except errors.ConnectionFailed as error:
                can_restart = self._dsn is None and _SERVER_DOWN.search(error.message)
                if (
                    not (can_restart or _SERVER_RECOVERING.search(error.message))
                    or time.monotonic() > deadline
                ):
                    raise
                sleep(RETRY_DELAY_SECONDS)
            else:
                self._sessions.add(session := Session(connection))
                return session

    @contextmanager
    def _report_full_disk(self) -> Iterator[None]:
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

    def _discard(self, session: Session) -> None:
        self._sessions.discard(session)
        session.connection.close()


class PoolProvider:
    """Takes connections from the caller's pool. Writes leave one of them free for reads."""

    is_borrowed = False

    def __init__(self, pool: ConnectionPool[Any]) -> None:
        self._pool = pool
        self._sessions: dict[Connection[Any], Session] = {}
        # A null pool's max_size of 0 means that it has no limit.
        self._write_slots = Semaphore(max(pool.max_size - 1, 1)) if pool.max_size else nullcontext()

    @contextmanager
    def acquire(self, writes: bool) -> Iterator[Session]:
        with self._write_slots if writes else nullcontext():
            while True:  # after a server restart, every pooled connection is dead
                with errors.translate_connection_errors():
                    connection = self._pool.getconn()
                try:
                    session = self._get_session(connection)
                    if session.check_alive():
                        yield session
                        return
                finally:
                    self._pool.putconn(connection)

    def close(self) -> None:
        self._sessions.clear()

    def _get_session(self, connection: Connection[Any]) -> Session:
        if session := self._sessions.get(connection):
            return session
        for known in list(self._sessions):
            if known.closed:
                self._sessions.pop(known, None)
        return self._sessions.setdefault(connection, Session(connection))


class BorrowedProvider:
    """Serializes calls on the caller's connection."""

    is_borrowed = True

    def __init__(self, connection: Connection[Any]) -> None:
        self._session = Session(connection)
        self._lock = Lock()

    @contextmanager
    def acquire(self, writes: bool) -> Iterator[Session]:
        with self._lock:
            yield self._session

    def close(self) -> None:
        pass


def create_provider(target: Any, progress: ProgressCallback | None) -> ConnectionProvider:
    """Returns the provider for a DSN, a connection or a pool. None stands for the embedded server."""
    if target is None or isinstance(target, str):
        return DsnProvider(target, progress)
    if isinstance(target, Connection):
        return BorrowedProvider(target)
    is_coroutine = inspect.iscoroutinefunction
    if hasattr(target, "getconn") and is_coroutine(target.getconn) == is_coroutine(Connection.execute):
        return PoolProvider(target)
    raise errors.InvalidInput(
        f"can't connect through a {type(target).__name__}",
        "Pass a DSN, or a psycopg 3 connection or pool. Async connections and pools need connect_async.",
    )
