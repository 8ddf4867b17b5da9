"""Runs the statements of `prepare_index_build`, which no SQL function can run."""

import time

import psycopg

from pgmind import errors
from pgmind.client.aio.executor import AsyncExecutor
from pgmind.client.aio.session import AsyncSession
from pgmind.client.statements import add_login, build_call
from pgmind.results import Task


async def build_index(executor: AsyncExecutor, space: str | None) -> list[Task]:
    """Rebuilds the space's vector index, if that is faster than inserts and the connection allows it."""
    call = add_login(build_call("prepare_index_build", None, {"space": space}), executor.key)
    started_at = time.monotonic()
    async with executor.provider.acquire(True) as session:
        try:
            if not session.is_inspected:
                await session.inspect()
            if not (session.is_idle and session.connection.autocommit and session.is_direct):
                return []
            statements = [statement for (statement,) in await session.fetch(call)]
            if not statements:
                return []
            await _run_statements(session, statements)
        except psycopg.Error as error:  # the `rebuild` and `index` tasks take over
            return [Task(space, "build", {"error": str(errors.translate(error))})]
    return [Task(space, "build", {"seconds": round(time.monotonic() - started_at, 3)})]


async def _run_statements(session: AsyncSession, statements: list[str]) -> None:
    *steps, cleanup = statements
    try:
        for statement in steps:
            await session.run_command(statement)
    finally:
        if not session.connection.closed:
            await session.run_command(cleanup)
