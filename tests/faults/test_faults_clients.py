"""Every kind of client recovers from a crash, and keeps working during an upgrade."""

import asyncio
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import psutil
import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool

import pgmind
from pgmind.client import chunks
from pgmind.dashboard import Dashboard
from pgmind.install import installer
from tests.dashboard.test_server import call_api
from tests.support.faults import PAUSING_CONTENT, has_exited, run_fault_server, start_command, wait_until
from tests.support.mcp_clients import COMMAND, connect_stdio

FACT = "Builds run on Buildkite"
QUESTION = "where do builds run?"
CRASHES = ["backend", "postmaster", "server"]
FIND_IDLE_DAEMON = (
    "select pid from pg_stat_activity where application_name = 'pgmind daemon' and state = 'idle'"
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_fault_server(tmp_path_factory.mktemp("faults")) as server:
        yield server


def test_python_clients_and_pools_reconnect(server, space):
    """Nothing waits here for the server to be back: the first client does."""

    async def run_scenario():
        async with AsyncConnectionPool(server.start(), min_size=3, open=False) as async_pool:
            with ExitStack() as stack:
                pool = stack.enter_context(ConnectionPool(server.dsn, min_size=3, open=True))
                sync_clients = [stack.enter_context(pgmind.connect(to)) for to in (None, server.dsn, pool)]
                async_clients = [await pgmind.connect_async(to) for to in (None, server.dsn, async_pool)]
                vector = sync_clients[0].embed([FACT])[0]
                options = {"space": space, "embedding": vector}
                id = sync_clients[0].store(FACT, "test", **options).id
                for kill_target in CRASHES:
                    pool.wait()
                    await async_pool.wait()
                    server.kill(kill_target)
                    if kill_target == "server":  # a read comes first, and from the async client
                        assert [(await mind.get(id, space=space)).id for mind in async_clients] == [id] * 3
                        assert [mind.get(id, space=space).id for mind in sync_clients] == [id] * 3
                    stored = [mind.store(FACT, kill_target, **options) for mind in sync_clients]
                    stored += [await mind.store(FACT, kill_target, **options) for mind in async_clients]
                    assert [one.id for one in stored] == [id] * 6
                assert len(sync_clients[0].restatements(id, space=space)) == len(CRASHES)
                for mind in async_clients:
                    await mind.close()

    asyncio.run(run_scenario())
    assert server.read_contents(space) == [FACT]


def test_a_read_that_loses_its_connection_is_repeated(server):
    with ConnectionPool(server.start(), min_size=1, open=True) as pool, ThreadPoolExecutor() as threads:
        for target in (None, pool):
            with pgmind.connect(target) as mind, server.pause_at_triggers():
                reading = threads.submit(mind.sql, "select 42 as n from pg_advisory_xact_lock_shared(1)")
                server.kill("backend", server.wait_for_backend("advisory"))
                assert reading.result() == [{"n": 42}]


def test_mcp_server_reports_a_lost_write_and_reconnects(server, space, tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        connect_stdio([*COMMAND, "--no-ui"], log, PGMIND_SPACE=space) as agent,
    ):
        (stored,) = agent.fetch_rows("store", content=FACT, source="test")
        for kill_target in ("backend", "server"):
            with server.pause_at_triggers():
                call = agent.start_call("store", content=PAUSING_CONTENT, source="test")
                server.kill(kill_target, server.wait_for_backend("advisory"))
            result = call.result(120)
            assert result.is_error and "may or may not have been committed" in result.content[0].text
            assert [row["id"] for row in agent.fetch_rows("recall", query=QUESTION)] == [stored["id"]]
        assert agent.fetch_rows("store", content=PAUSING_CONTENT, source="test")[0]["action"] == "new"
    assert server.read_contents(space) == [FACT, PAUSING_CONTENT]


def test_dashboard_reconnects(server, space):
    with pgmind.connect(space=space) as mind, Dashboard(lambda: mind, 0) as dashboard:
        id = mind.store(FACT, "test").id
        server.kill("backend")
        status, body = call_api(dashboard.url, "memories")
        assert status == 200 and FACT in json.dumps(body)
        server.kill("server")
        assert call_api(dashboard.url, "forget", "POST", id=id)[0] == 200
    assert server.read_contents(space) == []


def test_commands_recover_when_the_daemon_or_server_dies(server, space):
    def start(*arguments):
        return start_command(*arguments, "--space", space, PGMIND_STANDBY_SECONDS="600")

    def find_daemon():
        def is_test_daemon(process):
            is_daemon = (process.info["cmdline"] or [""])[-1] == "pgmind.cli.daemon"
            return is_daemon and process.environ().get("PGMIND_HOME") == str(server.home)

        wait_until(lambda: server.run_query(f"{FIND_IDLE_DAEMON} and query like '%pgmind.recall%'"))
        return next(filter(is_test_daemon, psutil.process_iter(["cmdline"])))

    assert "(new)" in start("store", FACT, "-s", "test").communicate()[0]
    for kill_target in ("daemon", "server"):
        process = find_daemon()
        with server.pause_at_triggers():
            storing = start("store", PAUSING_CONTENT, "-s", "test")
            backend = server.wait_for_backend("advisory")
            process.kill() if kill_target == "daemon" else server.kill(kill_target)
            assert "may or may not have been committed" in storing.communicate()[1]
            wait_until(lambda: has_exited(process) and has_exited(backend))  # noqa: B023
        assert FACT in start("recall", QUESTION).communicate()[0]
    assert server.read_contents(space) == [FACT]
    server.stop()


def test_upgrade_completes_under_traffic_and_no_call_fails(server, space):
    ended, calls, stored = threading.Event(), Counter(), []
    with pgmind.connect(space=space) as admin:
        vector, key = admin.embed([FACT])[0], admin.register_agent("ann")
        admin.store(FACT, "test")

    def run_traffic(number):
        with pgmind.connect(space=space, key=key if number < 2 else None) as mind:
            for n in count():
                if ended.is_set():
                    return
                if number % 2:
                    text = f"Message {n} of client {number}"
                    assert mind.store(text, "test", thread="call", embedding=-vector).action == "new"
                    stored.append(text)
                else:
                    assert mind.recall(QUESTION, embedding=vector)[0].content == FACT
                calls[number] += 1

    def wait_for_calls():
        earlier = calls.copy()
        wait_until(lambda: all(calls[n] > earlier[n] + 1 or one.done() for n, one in enumerate(clients)))

    with ThreadPoolExecutor(6) as threads:
        clients = [threads.submit(run_traffic, number) for number in range(6)]
        try:
            wait_for_calls()
            installer.upgrade(None, reapply=True)
            wait_for_calls()
        finally:
            ended.set()
    for client in clients:
        client.result()
    assert sorted(server.read_contents(space)) == sorted([FACT, *stored])


def test_batch_is_retried_after_upgrade_but_callers_transaction_is_not(server, space, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_CHUNK_ITEMS", 20)
    texts = [f"Invoice {n} was paid" for n in range(2 * chunks.MAX_CHUNK_ITEMS + 1)]
    blocked = "select count(*) from pg_stat_activity where wait_event = 'relation'"
    with (
        pgmind.connect(space=space) as mind,
        psycopg.connect(server.dsn) as conn,
        ThreadPoolExecutor() as threads,
    ):
        borrowing_client = pgmind.connect(conn, space=space)
        conn.execute("select")
        with server.pause_at_triggers():
            upgrading = threads.submit(installer.upgrade, None, reapply=True)
            server.wait_for_backend("advisory")
            batch = threads.submit(mind.store_many, ({"content": text, "source": "test"} for text in texts))
            joined = threads.submit(borrowing_client.store, FACT, "test")
            wait_until(lambda: server.run_query(blocked) == [(2,)])
        upgrading.result()
        assert len(batch.result()) == len(texts)
        with pytest.raises(psycopg.InternalError):
            joined.result()
    assert server.read_contents(space) == texts
