# Generated from ../aio/executor.py by `python -m tools.generate_sync_client`. Do not edit.
"""Executes statements: in which transaction, as which agent, and when a failed one is retried."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import RowFactory, tuple_row

from pgmind import errors
from pgmind.client.concurrency import Result, sleep
from pgmind.client.statements import Statement, add_login, build_call
from pgmind.client.sync.providers import RETRY_DELAY_SECONDS, ConnectionProvider
from pgmind.client.sync.session import Session

type Operation[T] = Callable[[Session], Result[T]]

MAX_RETRIES = 2

# A call that waited for an upgrade fails with one of the first two, because its functions were replaced.
_RETRYABLE_ERRORS = (
    psycopg.errors.InternalError_,
    psycopg.errors.DeadlockDetected,
    psycopg.errors.SerializationFailure,
)
_GET_KEY = Statement("select coalesce(current_setting('pgmind.key', true), '')")
_SET_KEY = "select set_config('pgmind.key', %s, true)"


class _CallbackState(threading.local):
    forbids_writes = False


@dataclass(frozen=True)
class Executor:
    provider: ConnectionProvider
    key: str | None = field(default=None, repr=False)
    _closed: threading.Event = field(default_factory=threading.Event)
    _callback_state: _CallbackState = field(default_factory=_CallbackState)

    def with_key(self, key: str | None) -> Self:
        """Returns an executor for another agent. It shares this one's connections, and closes with it."""
        return replace(self, key=key)

    def close(self) -> None:
        self._closed.set()
        self.provider.close()

    def fetch_results[R](
        self, function: str, result_class: type[R], arguments: Mapping[str, Any], *, writes: bool = False
    ) -> list[R]:
        """Calls a SQL function, and returns each row as a `result_class`."""
        rows = self.fetch_rows(build_call(function, result_class, arguments), writes=writes)
        return [result_class(*row) for row in rows]

    def fetch_value(self, function: str, arguments: Mapping[str, Any], *, writes: bool = False) -> Any:
        """Calls a SQL function that returns one value."""
        rows = self.fetch_rows(build_call(function, None, arguments), writes=writes)
        return rows[0][0]

    def fetch_rows(
        self, statement: Statement, *, writes: bool = False, row_factory: RowFactory[Any] = tuple_row
    ) -> list[Any]:
        """Executes one statement as the executor's agent."""
        statement = add_login(statement, self.key)
        return self.run(lambda session: session.fetch(statement, row_factory), writes=writes)

    def run[T](self, operation: Operation[T], *, writes: bool, multi_statement: bool = False) -> T:
        """Runs `operation` atomically. It is retried only if the failed attempt certainly had no effect."""
        if writes and self._callback_state.forbids_writes:
            raise errors.InvalidInput(
                "a progress callback can't write through the client whose transaction it reports on",
                "The write could deadlock or be rolled back. Make it after the call returns.",
            )
        retry_count = 0
        while True:
            if self._closed.is_set():
                raise errors.ConnectionFailed("this client is closed")
            with self.provider.acquire(writes) as session:
                try:
                    return self._run_atomically(session, operation, writes, multi_statement)
                except psycopg.Error as error:
                    if retry_count == MAX_RETRIES or not self._can_retry(session, error, writes):
                        raise _translate_error(session, error, writes)  # noqa: B904 (its cause is set)
                    session.is_inspected = False  # the default isolation level may have changed
            retry_count += 1
            sleep(RETRY_DELAY_SECONDS)  # after a backend crashes, the others take a moment to exit

    def run_callback[*Ts](self, callback: Callable[[*Ts], object], *arguments: *Ts) -> None:
        """Calls the caller's code inside a transaction, and rejects writes from it through this client."""
        previous, self._callback_state.forbids_writes = self._callback_state.forbids_writes, True
        try:
            callback(*arguments)
        finally:
            self._callback_state.forbids_writes = previous

    def _can_retry(self, session: Session, error: psycopg.Error, writes: bool) -> bool:
        if session.connection.closed:
            return not (writes or self.provider.is_borrowed)
        # A session that is not idle is in the caller's transaction, which only the caller can retry.
        return session.is_idle and isinstance(error, _RETRYABLE_ERRORS)

    def _run_atomically[T](
        self, session: Session, operation: Operation[T], writes: bool, multi_statement: bool
    ) -> T:
        if not session.is_inspected:
            session.inspect()
        if not session.is_idle:
            return self._run_in_savepoint(session, operation)
        is_autocommit = session.connection.autocommit
        if is_autocommit and session.is_read_committed and not multi_statement:
            return operation(session)
        try:
            if writes and self.provider.is_borrowed and not is_autocommit:
                return self._run_uncommitted(session, operation)
            # Writers serialize on the space's lock, and must see what its previous holder committed.
            if is_autocommit:
                session.run_command("begin isolation level read committed")
            elif not session.is_read_committed:
                session.run_command("set transaction isolation level read committed")
            result = operation(session)
            session.connection.commit()
            return result
        except BaseException:
            session.rollback()
            raise

    def _run_in_savepoint[T](self, session: Session, operation: Operation[T]) -> T:
        """Confines a failure to this call, so that earlier writes in the caller's transaction survive it."""
        session.run_command("savepoint pgmind")
        try:
            result = self._run_uncommitted(session, operation)
        except BaseException:
            if session.status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                session.run_command("rollback to pgmind; release pgmind")
            raise
        session.run_command("release pgmind")
        return result

    def _run_uncommitted[T](self, session: Session, operation: Operation[T]) -> T:
        """Runs in a transaction that the caller commits, and restores that transaction's identity."""
        if self.key is None:
            return operation(session)
        [previous_key] = session.fetch(_GET_KEY)
        result = operation(session)
        session.fetch(Statement(_SET_KEY, previous_key))
        return result


def _translate_error(session: Session, error: psycopg.Error, writes: bool) -> Exception:
    is_lost = session.connection.closed
    return errors.translate_lost_connection(error, writes) if is_lost else errors.translate(error)
