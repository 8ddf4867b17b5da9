"""Several connections at once."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import pgmind
from tests.support.faults import wait_until


def run_concurrently(dsn, jobs):
    barrier = threading.Barrier(len(jobs))

    def run(job):
        with psycopg.connect(dsn) as conn:
            barrier.wait()
            return conn.execute(*job).fetchall()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def build_batch(mind, space, facts):
    items = [
        {"content": fact, "source": "test", "embedding": vector.tolist()}
        for fact, vector in zip(facts, mind.embed(facts), strict=True)
    ]
    return "select id, action from pgmind.store_many(%s, %s)", [json.dumps(items), space]


def test_sixteen_writers_of_one_sentence_make_one_memory(dsn, mind, space):
    rows = [
        row for (row,) in run_concurrently(dsn, [build_batch(mind, space, ["Builds run on Buildkite"])] * 16)
    ]
    assert len({id for id, _ in rows}) == 1
    assert sorted(action for _, action in rows) == ["new"] + ["reinforced"] * 15


def test_batches_in_opposite_order_both_commit(dsn, mind, space):
    facts = [f"Invoice {n} was paid" for n in range(60)]
    forward, backward = run_concurrently(
        dsn, [build_batch(mind, space, facts), build_batch(mind, space, facts[::-1])]
    )
    assert [id for id, _ in forward] == [id for id, _ in backward[::-1]]
    assert len(mind.recent(top_k=200)) == 60


def test_recall_neither_waits_for_a_writer_nor_blocks_one(dsn, db, mind, space):
    stored = mind.store("Builds run on Buildkite", "chat")
    recall = "select id from pgmind.recall('where do builds run?', %s)", [space]
    db.execute("set lock_timeout = '2s'")
    with psycopg.connect(dsn) as other:
        other.execute("select pgmind.forget(%s, %s)", [stored.id, space])
        assert db.execute(*recall).fetchall() == [(stored.id,)]
        other.rollback()
        other.execute(*recall)
        assert db.execute("select pgmind.forget(%s, %s)", [stored.id, space]).fetchone() == (1,)


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_clients_store_under_any_default_isolation_level(dsn, mind, space, level):
    options = "-c default_transaction_isolation=" + level.replace(" ", r"\ ")
    facts = [f"Invoice {n} was paid" for n in range(8)]
    vectors = mind.embed(facts)

    def store_facts(_):
        with pgmind.connect(make_conninfo(dsn, options=options), space=space) as client:
            return [client.store(f, "test", embedding=v).id for f, v in zip(facts, vectors, strict=True)]

    with ThreadPoolExecutor(4) as pool:
        assert len({tuple(ids) for ids in pool.map(store_facts, range(4))}) == 1
    assert len(mind.recent(top_k=20)) == 8


def test_an_outdated_snapshot_gets_a_retryable_error_and_no_duplicate(dsn, mind, space):
    with psycopg.connect(dsn) as conn:
        conn.execute("set transaction isolation level repeatable read; select from pgmind.whoami()")
        mind.store("Builds run on Buildkite", "chat")
        with pytest.raises(psycopg.errors.SerializationFailure):
            conn.execute(*build_batch(mind, space, ["Builds run on Buildkite"]))


def test_a_bulk_write_inserts_before_the_lock_and_sees_concurrent_commits(dsn, db, mind, space):
    forgotten = mind.store("Invoice 900 was paid", "chat")
    facts = ["The rent is 950", *(f"Invoice {n} was paid" for n in range(70))]
    items = json.loads(build_batch(mind, space, facts)[1][0])
    items[-1] |= {"thread": "t", "created_at": "2020-01-01"}
    has_inserted_and_waits = """
        select bool_or(not granted)
            and bool_or(relation = 'pgmind._edge'::regclass and mode = 'RowExclusiveLock')
        from pg_locks where pid = %s
    """
    with (
        psycopg.connect(dsn) as other,
        psycopg.connect(dsn, autocommit=True) as bulk,
        ThreadPoolExecutor() as pool,
    ):
        with pgmind.connect(other, space=space) as writer:
            other.execute("select pgmind.forget(%s, %s)", [forgotten.id, space])
            duplicate = writer.store("Invoice 3 was paid", "chat")
            writer.store("The rent is 900", "chat")
            writer.store("Hello", "chat", thread="t")
        process_id = bulk.info.backend_pid
        future = pool.submit(
            bulk.execute, "select * from pgmind.store_many(%s, %s)", [json.dumps(items), space]
        )
        try:
            wait_until(lambda: db.execute(has_inserted_and_waits, [process_id]).fetchone()[0], timeout=30)
        finally:
            other.commit()
        rows = future.result().fetchall()
    assert (rows[0][1], rows[4][:2]) == ("replaced", (duplicate.id, "reinforced"))
    assert len(mind.recent(top_k=100)) == 72
    assert mind.check(space=space) == []
