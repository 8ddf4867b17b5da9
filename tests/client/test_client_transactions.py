"""Isolation levels, failures in the caller's transaction, and blocked writes on a shared client."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psycopg
import pytest
from psycopg import IsolationLevel
from psycopg.conninfo import make_conninfo
from psycopg_pool import ConnectionPool

import pgmind
from tests.support.faults import wait_until

FACT = "Builds run on Buildkite"
VECTOR = np.ones(384)  # spares each new connection from loading the model
GET_ISOLATION = "select current_setting('transaction_isolation') as level"


def set_default_isolation(dsn, level):
    return make_conninfo(dsn, options=f"-c default_transaction_isolation={level.replace(' ', r'\ ')}")


def count_blocked_backends(db):
    query = "select count(*) from pg_stat_activity where datname = %s and wait_event_type = 'Lock'"
    return db.execute(query, [db.info.dbname]).fetchone()[0]


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_concurrent_stores_succeed_under_a_stricter_default(dsn, mind, space, level):
    strict_dsn = set_default_isolation(dsn, level)
    with ExitStack() as stack:
        targets = [
            strict_dsn,
            stack.enter_context(psycopg.connect(strict_dsn, autocommit=True)),
            stack.enter_context(ConnectionPool(strict_dsn, min_size=1, open=True)),
            stack.enter_context(
                ConnectionPool(strict_dsn, min_size=1, open=True, kwargs={"autocommit": True})
            ),
        ]

        def store_facts(number):
            with pgmind.connect(targets[number], space=space) as client:
                assert client.sql(GET_ISOLATION) == [{"level": "read committed"}]
                for index in range(10):
                    client.store(f"Message {index} of client {number}", "s", thread="t", embedding=VECTOR)
                    client.recall("message", embedding=VECTOR)

        list(stack.enter_context(ThreadPoolExecutor(4)).map(store_facts, range(4)))
        assert targets[1].execute(GET_ISOLATION).fetchone() == (level,)
    assert len(mind.recent(top_k=100)) == 40


def test_pool_connections_own_isolation_level_is_overridden(dsn):
    def configure(connection):
        connection.isolation_level = IsolationLevel.SERIALIZABLE

    with ConnectionPool(dsn, min_size=1, open=True, configure=configure) as pool:
        assert pgmind.connect(pool).sql(GET_ISOLATION) == [{"level": "read committed"}]


def test_conflict_in_the_callers_transaction_is_a_retryable_error(dsn, mind, space):
    mind.store("Lunch is at noon", "s")
    with psycopg.connect(set_default_isolation(dsn, "repeatable read")) as conn:
        client = pgmind.connect(conn, space=space)
        conn.execute("select from pgmind.memories")
        mind.store("The office closes at six", "s")
        with pytest.raises(psycopg.errors.SerializationFailure):
            client.store(FACT, "s", embedding=VECTOR)
        conn.rollback()
        assert client.store(FACT, "s", embedding=VECTOR).action == "new"
    assert len(mind.recent()) == 3


@pytest.mark.parametrize("has_key", [False, True])
def test_failed_call_does_not_roll_back_an_earlier_write(dsn, mind, space, has_key):
    key = mind.register_agent("ana") if has_key else None
    with psycopg.connect(dsn) as conn:
        client = pgmind.connect(conn, space=space, key=key)
        stored = client.store(FACT, "s", embedding=VECTOR)
        with pytest.raises(pgmind.InvalidInput):
            client.store(FACT, "s", category="rumour")
        with pytest.raises(pgmind.InvalidInput):
            client.recent(category="rumour")
        assert conn.execute("select is_admin from pgmind.whoami()").fetchone() == (True,)
    assert [memory.id for memory in mind.recent()] == [stored.id]


def test_write_from_an_export_callback_is_never_rolled_back(dsn, mind, space, tmp_path):
    def export_and_fail(client):
        def store_then_fail(count, total):
            client.store("Lunch is at noon", "s")
            raise KeyboardInterrupt

        client.export(tmp_path / "export.jsonl", progress=store_then_fail)

    mind.store(FACT, "s")
    with pytest.raises(pgmind.InvalidInput, match="progress callback"):
        export_and_fail(mind)  # on one connection, the write is rejected
    with pgmind.connect(dsn, space=space) as client, pytest.raises(KeyboardInterrupt):
        export_and_fail(client)
    assert len(mind.recent()) == 2


@pytest.mark.parametrize("uses_pool", [False, True])
def test_blocked_writes_do_not_block_reads(dsn, db, space, uses_pool):
    with ExitStack() as stack:
        target = stack.enter_context(ConnectionPool(dsn, min_size=3, open=True)) if uses_pool else dsn
        client = stack.enter_context(pgmind.connect(target, space=space))
        stored = client.store(FACT, "s", embedding=VECTOR)
        threads = stack.enter_context(ThreadPoolExecutor(8))
        with psycopg.connect(dsn) as lock_holder:
            lock_holder.execute("select pgmind._lock_space(%s)", [space])
            writes = [
                threads.submit(client.store, f"Message {number}", "s", thread="t", embedding=-VECTOR)
                for number in range(6)
            ]
            wait_until(lambda: count_blocked_backends(db) >= 2)
            assert threads.submit(client.recall, "builds", embedding=VECTOR).result(30)[0].id == stored.id
            assert not any(write.done() for write in writes)
        assert [write.result().action for write in writes] == ["new"] * 6


def test_blocked_async_write_does_not_block_reads_and_can_be_cancelled(dsn, db, space):
    async def run_scenario():
        async with pgmind.connect_async(dsn, space=space) as client:
            stored = await client.store(FACT, "s", embedding=VECTOR)
            with psycopg.connect(dsn) as lock_holder:
                lock_holder.execute("select pgmind._lock_space(%s)", [space])
                write = asyncio.create_task(client.store("Lunch is at noon", "s", embedding=-VECTOR))
                await asyncio.to_thread(wait_until, lambda: count_blocked_backends(db))
                assert (await asyncio.wait_for(client.get(stored.id), 30)).content == FACT
                write.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await write
            assert [memory.id for memory in await client.recent()] == [stored.id]

    asyncio.run(run_scenario())


def test_sequential_calls_use_one_connection_and_close_releases_it(dsn, db):
    with pgmind.connect(dsn) as client:
        query = "select pg_backend_pid() as pid"
        [pid] = {client.sql(query, writes=writes)[0]["pid"] for writes in (False, True, False)}
    wait_until(lambda: not db.execute("select from pg_stat_activity where pid = %s", [pid]).rowcount)


def test_every_method_that_needs_no_identity_works_with_a_key(dsn, mind):
    with pgmind.connect(dsn, key=mind.register_agent("ana")) as client:
        assert client.version() == pgmind.__version__
        assert client.model().dimensions == 384
        assert client.sql("select 1 as one") == [{"one": 1}]
        assert client.sql("select 1 where false") == []
        assert client.time_window("no dates here") is None
