"""Connection providers: transactions, identity, pools, threads and lost connections."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

import pgmind

FACT = "Builds run on Buildkite"


def terminate_other_connections(dsn):
    with psycopg.connect(dsn) as conn:
        conn.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
            "where datname = current_database() and pid <> pg_backend_pid()"
        )


def test_writes_on_the_callers_connection_wait_for_its_commit(bare_dsn):
    with psycopg.connect(bare_dsn) as conn, pgmind.connect(bare_dsn) as other:
        mind = pgmind.connect(conn)
        mind.store(FACT, source="s")
        assert len(mind.recall("builds")) == 1
        assert other.recent() == []
        conn.rollback()
        assert mind.recent() == []
        mind.store(FACT, source="s")
        conn.commit()
        assert len(other.recent()) == 1
        mind.close()
        assert not conn.closed


def test_reads_and_errors_leave_the_callers_connection_unchanged(bare_dsn):
    dsn = make_conninfo(bare_dsn, options="-c DateStyle=SQL,DMY -c TimeZone=Asia/Tokyo")
    with psycopg.connect(dsn, row_factory=dict_row, cursor_factory=psycopg.ClientCursor) as conn:
        mind = pgmind.connect(conn)
        assert conn.info.transaction_status == TransactionStatus.IDLE
        mind.store(FACT, source="s", discovered_on="2026-03-04", expires_at="9999-12-31T23:59Z")
        conn.commit()
        assert mind.recent()[0].expires_at == datetime(9999, 12, 31, 23, 59, tzinfo=UTC)
        assert mind.recall("builds")[0].discovered_on == date(2026, 3, 4)
        assert conn.info.transaction_status == TransactionStatus.IDLE
        with pytest.raises(pgmind.InvalidInput):
            mind.store(FACT, source="s", category="rumour")
        assert conn.info.transaction_status == TransactionStatus.IDLE
        assert conn.execute("select 1 as one").fetchone() == {"one": 1}


def test_key_applies_only_to_the_clients_own_calls(mind, db):
    ana, bo = (mind.register_agent(name) for name in ("ana", "bo"))
    as_ana = pgmind.connect(db, key=ana)
    secret = as_ana.store("Project Kite ships in May", source="s", visibility="private")
    assert as_ana.get(secret.id).author == "ana"
    assert as_ana.using(key=bo).recall("Project Kite") == []
    assert db.execute("select is_admin from pgmind.whoami()").fetchone().is_admin
    with db.transaction():
        db.execute("select pgmind.login(%s)", [bo])
        assert as_ana.sql("select id from pgmind.memories") == [{"id": secret.id}]
        assert db.execute("select agent from pgmind.whoami()").fetchone().agent == "bo"
    with db.transaction():
        assert as_ana.whoami().agent == "ana"
        assert db.execute("select is_admin from pgmind.whoami()").fetchone().is_admin
    with pytest.raises(pgmind.PermissionDenied):
        as_ana.register_agent("eve")
    assert mind.revoke_agent("ana")
    with pytest.raises(pgmind.InvalidKey):
        as_ana.recent()
    assert [(agent.name, agent.revoked_at is None) for agent in mind.agents()] == [
        ("ana", False),
        ("bo", True),
    ]


@pytest.mark.parametrize("key", ["", "pgm_unknown"])
def test_invalid_key_is_rejected_on_connect(db, key):
    with pytest.raises(pgmind.InvalidKey):
        pgmind.connect(db, key=key)


def test_threads_share_a_client_or_a_pool(bare_dsn):
    with ConnectionPool(bare_dsn, min_size=2, open=True) as pool:
        for space, target in (("own", bare_dsn), ("pool", pool)):
            with pgmind.connect(target, space=space) as mind, ThreadPoolExecutor(4) as threads:
                facts = [f"Rack {number} holds the backups" for number in range(12)]
                stored = list(threads.map(lambda fact: mind.store(fact, source="s"), facts))
                assert [memory.content for memory in threads.map(mind.get, (s.id for s in stored))] == facts
        assert not pool.closed
    with pgmind.connect(bare_dsn, space="pool") as mind:
        assert len(mind.recent()) == 12


def test_the_async_client_takes_a_pool_or_a_connection(bare_dsn):
    async def run_scenario():
        async with AsyncConnectionPool(bare_dsn, min_size=1, open=False) as pool:
            stored = await (await pgmind.connect_async(pool)).store(FACT, source="s")
            with pytest.raises(pgmind.InvalidInput, match="connect_async"):
                pgmind.connect(pool)
        async with (
            await psycopg.AsyncConnection.connect(bare_dsn) as conn,
            pgmind.connect_async(conn) as mind,
        ):
            assert await mind.forget(stored.id) == 1
            await conn.rollback()
            assert (await mind.get(stored.id)).content == FACT

    asyncio.run(run_scenario())


def test_a_connection_that_died_while_idle_is_replaced(bare_dsn):
    with pgmind.connect(bare_dsn) as mind:
        terminate_other_connections(bare_dsn)
        assert mind.store(FACT, source="s").action == "new"
        terminate_other_connections(bare_dsn)
        assert len(mind.recall("builds")) == 1
    with pytest.raises(pgmind.ConnectionFailed, match="closed"):
        mind.recent()


def test_a_write_that_loses_its_connection_is_not_repeated(bare_dsn):
    with psycopg.connect(bare_dsn) as conn:
        conn.execute("create sequence attempts")
    with pgmind.connect(bare_dsn) as mind:
        with pytest.raises(pgmind.ConnectionFailed, match="not repeated"):
            mind.sql("select nextval('attempts'), pg_terminate_backend(pg_backend_pid())", writes=True)
        assert mind.sql("select last_value from attempts") == [{"last_value": 1}]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # fork, in a process with threads
def test_a_forked_child_opens_its_own_connection(bare_dsn):
    with pgmind.connect(bare_dsn) as mind:
        parent_backend = mind.sql("select pg_backend_pid()")
        if (child := os.fork()) == 0:
            try:
                os._exit(int(mind.sql("select pg_backend_pid()") == parent_backend))
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
        assert mind.sql("select pg_backend_pid()") == parent_backend


def test_an_unusable_dsn_is_reported_without_its_password(tmp_path):
    with pytest.raises(pgmind.ConnectionFailed):
        pgmind.connect(make_conninfo(host=str(tmp_path)))
    with pytest.raises(pgmind.InvalidInput) as caught:
        pgmind.connect("postgres:/me:hunter2@db")
    assert "hunter2" not in str(caught.value)


def test_embedded_server_is_installed_and_restarted_on_demand(tmp_path_factory, monkeypatch):
    from pgmind.server import Server

    monkeypatch.setenv("PGMIND_HOME", str(tmp_path_factory.mktemp("home")))
    try:
        with pgmind.connect() as mind:
            assert mind.model().in_database
            Server().stop()
            stored = mind.store(FACT, source="s")
            assert [hit.id for hit in mind.recall("where do builds run?")] == [stored.id]
    finally:
        Server().stop()
