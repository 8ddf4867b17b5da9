"""The vector index and the similarity edges that a bulk write leaves to maintain."""

import runpy
import shutil
import subprocess

import numpy as np
import psycopg
import pytest

import pgmind
from pgmind.install import build
from pgmind.server import Server, maintenance_worker

COUNT_UNINDEXED = "select count(*) from pgmind._vector where index_partition is null"
COUNT_QUEUED = "select count(*) from pgmind._edge_queue"
COUNT_VALID_INDEXES = (
    "select count(*) from pg_index where indisvalid and indexrelid::regclass::text like '%vector_hnsw%'"
)
COUNT_ADVISORY_LOCKS = "select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()"
VECTORS = np.random.default_rng(0).normal(size=(600, 16))
ITEMS = [{"content": f"Entry {n}", "source": "log", "embedding": v} for n, v in enumerate(VECTORS)]


def fetch_value(conn, query, *values):
    return conn.execute(query, values or None).fetchone()[0]


def list_edges(conn, space):
    rows = conn.execute(
        "select a.content, b.content from pgmind._edge as e"
        " join pgmind._memory as a on (a.space, a.id) = (e.space, e.from_id)"
        " join pgmind._memory as b on (b.space, b.id) = (e.space, e.to_id) where e.space = %s",
        [space],
    ).fetchall()
    pairs = set(map(frozenset, rows))
    assert len(pairs) == len(rows)
    return pairs


def set_exact_scan_limit(conn, limit):
    conn.execute(
        "create or replace function pgmind._get_exact_scan_limit() returns int"
        f" language sql immutable as 'select {limit}'"
    )


def run_sql_maintenance(conn):
    while conn.execute("select from pgmind.maintain() where detail @> '{\"more\": true}'").fetchall():
        pass


@pytest.fixture
def conn(bare_dsn):
    with psycopg.connect(bare_dsn, autocommit=True) as connection:
        connection.execute("select pgmind.register_model('test/narrow', 16)")
        connection.execute("select pgmind.configure('infer_updates', 'false')")
        set_exact_scan_limit(connection, 200)
        yield connection


def test_recall_finds_the_memories_of_a_load_before_and_after_maintain(conn):
    mind = pgmind.connect(conn)
    stored = mind.store_many(ITEMS[:300]) + mind.store_many(ITEMS[300:])
    for expected_unindexed_count in (600, 0):
        assert fetch_value(conn, COUNT_UNINDEXED) == expected_unindexed_count
        for n in (0, 299, 599):
            assert mind.recall("which?", embedding=VECTORS[n], top_k=1)[0].id == stored[n].id
        assert mind.check() == []
        mind.maintain()


def test_maintain_adds_the_edges_that_an_immediate_search_finds(conn):
    mind = pgmind.connect(conn)
    mind.store_many(ITEMS, space="deferred")
    assert list_edges(conn, "deferred") == set()
    mind.maintain()
    set_exact_scan_limit(conn, 2000)
    mind.store_many(ITEMS, space="immediate")
    deferred, immediate = list_edges(conn, "deferred"), list_edges(conn, "immediate")
    assert len(deferred & immediate) > 0.95 * max(len(deferred), len(immediate), 2000)
    assert fetch_value(conn, COUNT_QUEUED) == 0


def test_queued_edges_skip_memories_that_were_forgotten_or_made_private_after_the_search(conn):
    mind = pgmind.connect(conn)
    stored = mind.store_many(ITEMS)
    conn.execute("select pgmind._index_vectors('default')")
    assert fetch_value(conn, "select pgmind._search_queued_neighbours('default')")["memories"] == 600
    mind.forget(stored[0].id)
    mind.update_memory(stored[1].id, visibility="private")
    run_sql_maintenance(conn)
    assert len(list_edges(conn, "default")) > 2000
    assert fetch_value(conn, "select count(*) from pgmind._find_invalid_edges('default')") == 0


@pytest.fixture
def loaded_mind(conn):
    """More vectors than one `index` task inserts, and no queued edges."""
    mind = pgmind.connect(conn)
    vectors = np.random.default_rng(1).normal(size=(3400, 16))
    mind.store_many({"content": "Entry", "source": "log", "thread": "t", "embedding": v} for v in vectors)
    conn.execute("delete from pgmind._edge_queue")
    return mind


def test_the_embedded_servers_worker_builds_the_index_in_one_pass(conn, loaded_mind, bare_dsn):
    get_index_id = "select oid from pg_class where relname ~ '^_vector_hnsw_\\d+_1$'"
    previous_index_id = fetch_value(conn, get_index_id)
    psql = [shutil.which("psql", path=Server().bin) or "psql", "--no-psqlrc"]
    script = maintenance_worker.MAINTENANCE_SCRIPT.encode()
    subprocess.run([*psql, "--set=ON_ERROR_STOP=1", bare_dsn], input=script, check=True, capture_output=True)
    assert (fetch_value(conn, COUNT_UNINDEXED), fetch_value(conn, COUNT_VALID_INDEXES)) == (0, 8)
    assert fetch_value(conn, get_index_id) != previous_index_id


def test_the_client_builds_the_index_in_one_pass_and_restores_its_session(conn, loaded_mind):
    conn.execute("set statement_timeout = '10min'")
    details = {task.task: task.detail for task in loaded_mind.maintain()}
    assert details["build"].keys() == {"seconds"}
    assert (fetch_value(conn, COUNT_UNINDEXED), fetch_value(conn, COUNT_VALID_INDEXES)) == (0, 8)
    assert fetch_value(conn, "show statement_timeout") == "10min"
    assert fetch_value(conn, COUNT_ADVISORY_LOCKS) == 0


def test_maintain_inserts_the_vectors_while_another_transaction_is_idle(conn, loaded_mind, bare_dsn):
    with psycopg.connect(bare_dsn) as reader:
        reader.execute("select from pgmind._vector")
        conn.execute("select pg_sleep(1.1)")
        assert "build" not in {task.task for task in loaded_mind.maintain()}
    assert (fetch_value(conn, COUNT_UNINDEXED), fetch_value(conn, COUNT_VALID_INDEXES)) == (0, 8)


def test_other_sessions_read_and_write_during_a_build_and_maintain_recovers_from_its_failure(conn, bare_dsn):
    mind = pgmind.connect(conn)
    stored = mind.store_many(ITEMS[:500])
    with psycopg.connect(bare_dsn, autocommit=True) as builder:
        *statements, create_index, cleanup = (
            statement for (statement,) in builder.execute("select * from pgmind.prepare_index_build()")
        )
        assert conn.execute("select * from pgmind.prepare_index_build()").fetchall() == []
        for statement in statements:
            builder.execute(statement)
        builder.execute("set lock_timeout = '10ms'")
        with conn.transaction():
            mind.store(**ITEMS[500])
            with pytest.raises(psycopg.errors.LockNotAvailable):  # leaves an invalid index
                builder.execute(create_index)
        assert mind.recall("which?", embedding=VECTORS[7], top_k=1)[0].id == stored[7].id
        assert {task.task: task.detail for task in mind.maintain()}["rebuild"] == {"busy": True}
        builder.execute(cleanup)
    run_sql_maintenance(conn)
    assert (fetch_value(conn, COUNT_UNINDEXED), fetch_value(conn, COUNT_VALID_INDEXES)) == (0, 8)
    assert fetch_value(conn, COUNT_QUEUED) == 0


def test_maintain_deletes_tombstones_after_a_day(conn):
    mind = pgmind.connect(conn)
    old, recent = mind.store_many(ITEMS[:2])
    mind.forget(old.id)
    conn.execute("update pgmind._tombstone set deleted_at = now() - interval '25 hours'")
    mind.forget(recent.id)
    mind.maintain()
    assert conn.execute("select memory_id from pgmind._tombstone").fetchall() == [(recent.id,)]


def test_a_clustered_search_finds_nearly_the_neighbours_of_an_exact_one():
    find_nearest = runpy.run_path(str(build.SQL / "plpython/neighbours.py"))["find_nearest"]
    random = np.random.default_rng(0)
    vectors = random.normal(size=(50, 32))[np.arange(3000) % 50] + 0.5 * random.normal(size=(3000, 32))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    ids = np.arange(3000)
    blocks = [(ids[start : start + 500], vectors[start : start + 500]) for start in range(0, 3000, 500)]
    products = vectors @ vectors.T
    np.fill_diagonal(products, -1)
    expected = np.argsort(products, axis=1)[:, -5:]
    for cluster_count, min_share in (1, 0.999), (40, 0.98):
        found = list(find_nearest((ids, vectors), blocks, np.zeros(32, np.float32), 5, 0, cluster_count))
        assert sum(len({*others} & {*expected[id]}) for id, others, _ in found) > min_share * expected.size
        assert all(np.allclose(products[id, others], weights, atol=1e-4) for id, others, weights in found)
