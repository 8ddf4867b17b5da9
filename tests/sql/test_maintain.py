"""maintain runs the tasks that are due, and yields to writers."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
import pytest
from click.testing import CliRunner
from psycopg.conninfo import make_conninfo

import pgmind
from pgmind.cli import main
from tests.support.faults import wait_until

OLD = {"source": "test", "created_at": "2020-01-01"}


@pytest.fixture
def isolated(fresh_dsn):
    """A client and a connection on a database of the test's own."""
    with pgmind.connect(fresh_dsn) as mind, psycopg.connect(fresh_dsn, autocommit=True) as conn:
        conn.execute("set lock_timeout = '5s'")
        yield mind, conn


def fetch_value(conn, query, *values):
    return conn.execute(query, values or None).fetchone()[0]


def list_task_names(tasks):
    return [task.task for task in tasks]


def make_vectors(count):
    return np.random.default_rng(count).normal(size=(count, 384))


def store_notes(mind, count, **options):
    items = (
        {"content": f"note {n}", "embedding": v, **OLD, **options} for n, v in enumerate(make_vectors(count))
    )
    return [stored.id for stored in mind.store_many(items)]


def store_unembedded(conn, text, space="default"):
    """As a client with no model would, on a database that has none."""
    with conn.transaction():
        location = fetch_value(conn, "select location from pgmind._model where is_current")
        conn.execute("update pgmind._model set location = null")
        id = fetch_value(conn, "select id from pgmind.store(%s, 'test', %s)", text, space)
        conn.execute("update pgmind._model set location = %s", [location])
    return id


def test_only_due_tasks_run(mind, db, space):
    store_notes(mind, 3)
    assert list_task_names(mind.maintain()) == ["decay", "retag"]
    assert mind.maintain() == []

    mind.recall("note 1")
    assert list_task_names(mind.maintain()) == ["reinforce"]
    db.execute(
        "update pgmind._space_maintenance set retagged_at = now() - interval '7h', due_at = now()"
        " where space = %s",
        [space],
    )
    assert list_task_names(mind.maintain()) == ["retag"]


def test_retag_follows_its_settings(mind):
    mind.configure("retag_interval_hours", 0)
    carriers = store_notes(mind, 3, tags=["kite"])
    id = mind.store("The kite is red", **OLD).id
    assert "retag" not in list_task_names(mind.maintain())

    mind.configure("retag_interval_hours", 1e-9)
    mind.maintain()
    mind.forget(carriers[0])
    mind.maintain()
    assert mind.get(id).tags == ["kite"]
    mind.configure("retag_prune", True)
    mind.maintain()
    assert mind.get(id).tags == []


def test_maintain_needs_an_admin_and_a_writable_transaction(mind, db):
    agent = mind.using(key=mind.register_agent("ann"))
    for call in ("maintain()", "due_spaces()", "unembedded()", "supply_embeddings('[]')"):
        with pytest.raises(pgmind.Error, match="not an admin"):
            agent.sql(f"select * from pgmind.{call}")
    with pytest.raises(psycopg.Error, match="Run it on the primary"), db.transaction():
        db.execute("set transaction read only")
        db.execute("select pgmind.maintain()")


def test_run_blocks_no_store_or_recall_and_sql_runner_skips(mind, db, space):
    store_notes(mind, 3, tags=["kite"])
    id = mind.store("The kite is red", **OLD).id
    mind.recall("what colour is the kite?")
    mind.sql("select set_config('lock_timeout', '5s', false)")
    with db.transaction():
        db.execute("select pgmind.maintain(%s)", [space])
        assert mind.store("The kite is red", source="again", tags=["kite"]).id == id
        assert mind.store("The kite is blue", source="test", supersedes=id).action == "replaced"
        assert mind.recall("kite") and mind.pin(id)
        assert [row["task"] for row in mind.sql("select * from pgmind.maintain()")] == ["skipped"]


def test_client_waits_for_a_concurrent_runner(mind, db, space):
    (id,) = store_notes(mind, 1)
    waiting = "select exists (select from pg_locks where locktype = 'advisory' and not granted)"
    with ThreadPoolExecutor(1) as pool:
        with db.transaction():
            db.execute("select pgmind.maintain('another space')")
            run = pool.submit(mind.maintain)
            wait_until(lambda: fetch_value(db, waiting))
            wait_until(lambda: not fetch_value(db, waiting))  # the first wait times out
            assert not run.done()
        assert list_task_names(run.result()) == ["decay", "retag"]
    assert mind.get(id).dormant


def test_run_waits_for_no_writer(isolated):
    mind, conn = isolated
    forgotten, kept = store_notes(mind, 2)
    store_unembedded(conn, "Priya is allergic to peanuts")
    with conn.transaction():
        conn.execute("select pgmind.forget(%s)", [forgotten])
        tasks = mind.sql("select * from pgmind.maintain()")
    assert mind.get(kept).dormant
    assert [row["detail"] for row in tasks if row["task"] == "embed"] in ([{"busy": True}], [])
    assert mind.status()["maintenance"]["failures"] == []
    mind.maintain()
    assert mind.status()["unembedded"] == 0


def test_writers_and_runners_together_neither_fail_nor_deadlock(fresh_dsn):
    def write(seed):
        random = np.random.default_rng(seed)
        with pgmind.connect(fresh_dsn) as mind:
            for n in range(40):
                near = 1 + random.normal(size=384)
                tags = [f"tag{seed}-{n // 8}"] if n % 2 else []
                id = mind.store(f"note {seed} {n}", tags=tags, embedding=near, thread="t", **OLD).id
                mind.recall(f"note {seed} {n}", embedding=near)
                if n % 3 == 0:
                    mind.forget(id - 3)
                if n == 25 and seed == 0:
                    mind.forget_space("default")

    def run(method, writers):
        with pgmind.connect(fresh_dsn) as mind:
            tasks = []
            while not all(writer.done() for writer in writers):
                tasks += method(mind)
            return tasks

    with pgmind.connect(fresh_dsn) as mind, ThreadPoolExecutor(5) as pool:
        mind.configure("retag_interval_hours", 1e-9)
        writers = [pool.submit(write, seed) for seed in range(3)]
        maintenance = pool.submit(run, pgmind.Mind.maintain, writers)
        retags = pool.submit(run, lambda mind: mind.retag(prune=True), writers)
        for job in (*writers, retags):
            job.result()
        assert {"reinforce", "retag"} <= set(list_task_names(maintenance.result()))
        assert [task for task in maintenance.result() if "error" in task.detail] == []


def test_watch_reconnects_after_a_lost_connection(isolated, fresh_dsn):
    mind, conn = isolated
    command = [sys.executable, "-m", "pgmind", "maintain", "--watch", "--every", "0.1"]
    with subprocess.Popen(
        [*command, "--dsn", make_conninfo(fresh_dsn, application_name="watcher")]
    ) as watcher:
        try:
            wait_until(lambda: mind.status()["maintenance"]["last_run"])
            conn.execute(
                "select pg_terminate_backend(pid) from pg_stat_activity"
                " where application_name = 'watcher' and datname = current_database()"
            )
            (id,) = store_notes(mind, 1)
            wait_until(lambda: mind.get(id).dormant)
        finally:
            watcher.terminate()


def test_failure_is_recorded_and_other_tasks_still_run(isolated, fresh_dsn):
    mind, conn = isolated
    assert mind.status()["maintenance"] == {"last_run": None, "failures": []}
    (bad,), (good,) = (store_notes(mind.using(space=name), 1) for name in ("bad", "good"))
    conn.execute("alter table pgmind._usage add constraint broken check (space <> 'bad')")

    result = CliRunner().invoke(main, ["maintain", "--dsn", fresh_dsn, "--json"])
    assert result.exit_code == 1 and "maintenance tasks failed: decay" in result.stderr
    assert ["bad", "retag"] in [[row["space"], row["task"]] for row in json.loads(result.stdout)]
    assert mind.get(good, space="good").dormant
    report = mind.status()["maintenance"]
    (failure,) = report["failures"]
    assert report["last_run"] and (failure["space"], failure["task"]) == ("bad", "decay")
    assert "broken" in failure["error"]
    for name, expected in (("bad", [None]), ("good", [])):
        agent = mind.using(key=mind.register_agent("ann", space=name))
        assert [failure["error"] for failure in agent.status()["maintenance"]["failures"]] == expected

    conn.execute("alter table pgmind._usage drop constraint broken")
    conn.execute("call pgmind._keep_up()")
    assert mind.get(bad, space="bad").dormant and mind.status()["maintenance"]["failures"] == []


@pytest.mark.parametrize("database", ["fresh_dsn", "bare_dsn"])
def test_missing_vectors_are_computed(request, database):
    dsn = request.getfixturevalue(database)
    with pgmind.connect(dsn) as mind, psycopg.connect(dsn, autocommit=True) as conn:
        dog = store_unembedded(conn, "Our dog sleeps in the hallway")
        bed = store_unembedded(conn, "The dog has a new bed. " * 200)
        store_unembedded(conn, "Priya is allergic to peanuts", "other")
        assert mind.status()["unembedded"] == 3
        mind.maintain(space="other")
        assert mind.status()["unembedded"] == 2
        mind.maintain()
        assert mind.status()["unembedded"] == 0
        assert dog in [hit.id for hit in mind.recall("where does the puppy nap?")]
        assert bed in [other.id for other in mind.related(dog)]


def test_supplied_vectors_are_validated(bare_dsn):
    with pgmind.connect(bare_dsn) as mind, psycopg.connect(bare_dsn, autocommit=True) as conn:
        id, good = store_unembedded(conn, "Priya is allergic to peanuts"), make_vectors(1)[0].tolist()

        def supply(items):
            return fetch_value(conn, "select pgmind.supply_embeddings(%s)", json.dumps(items))

        for items, message in [
            ({}, "JSON array"),
            ([{"id": id, "embedding": good}, {"id": id}], "item 2: it needs an id and an embedding"),
            ([{"id": "x", "embedding": good}], "item 1: invalid input"),
            ([{"id": id, "embedding": [1, 2]}], "2 dimensions"),
        ]:
            with pytest.raises(psycopg.Error, match=message):
                supply(items)
        assert supply([{"id": n, "embedding": good} for n in (id, id, id + 99)]) == 1
        assert supply([{"id": id, "embedding": good}]) == 0
        assert mind.status()["unembedded"] == 0


@pytest.fixture
def isolated_large(isolated):
    """As `isolated`, where a space of more than 100 memories counts as large."""
    isolated[1].execute(
        "create or replace function pgmind._get_exact_scan_limit() returns int"
        " language sql immutable return 100"
    )
    return isolated


def test_large_space_is_indexed_and_dropped_index_is_rebuilt(isolated_large):
    mind, conn = isolated_large
    store_notes(mind.using(space="small"), 5)
    for thread in ("first", "second", "third"):  # each below the size of a bulk write
        store_notes(mind, 50, thread=thread)
    indexed = "select count(*) from pgmind._vector where index_partition is not null"
    assert fetch_value(conn, indexed) == 0
    store_notes(mind, 60, thread="too many to wait")
    assert fetch_value(conn, indexed) == 60
    mind.maintain()
    assert fetch_value(conn, indexed) == 210

    conn.execute("select pgmind._drop_hnsw(m) from pgmind._get_current_model() as m")
    conn.execute("call pgmind._keep_up()")
    assert fetch_value(conn, "select pgmind._has_hnsw(m) from pgmind._get_current_model() as m")
    assert fetch_value(conn, indexed) == 210


@pytest.mark.parametrize("size", [10, 120])
def test_statistics_count_only_existing_readable_memories(isolated_large, size):
    mind, conn = isolated_large
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    store_notes(mind, size, tags=["note"])
    far = iter(make_vectors(2))
    strong = ann.store("Mine", source="test", tags=["ephemeral"], importance=0.9, embedding=next(far)).id
    private = ann.store(
        "Hers", source="test", tags=["ephemeral"], visibility="private", embedding=next(far)
    ).id
    assert ("refresh" in list_task_names(mind.maintain())) == (size > 100)

    counts = {
        (row["facet"], row["value"]): row["memories"] for row in bob.sql("select * from pgmind.overview()")
    }
    assert counts == {
        ("state", "live"): size + 1,
        ("category", "fact"): size + 1,
        ("visibility", "shared"): size + 1,
        ("agent", None): size,
        ("agent", "ann"): 1,
        ("strength", "dormant"): size,
        ("strength", "0.8"): 1,
    }

    def list_page(client, arguments):
        return [row["id"] for row in client.sql(f"select id from pgmind.browse({arguments})")]

    def count_tags(client):
        return {row["tag"]: row["memories"] for row in client.sql("select * from pgmind.tag_statistics()")}

    assert list_page(ann, "top_k => 2, sort => 'strongest'") == [strong, private]
    assert list_page(bob, f"skip => {size}, sort => 'weakest'") == [strong]
    assert (count_tags(ann), count_tags(bob)) == (
        {"note": size, "ephemeral": 2},
        {"note": size, "ephemeral": 1},
    )

    ann.forget(strong)
    assert count_tags(bob) == {"note": size} and strong not in list_page(ann, "sort => 'strongest'")
    for view in ("_strengths", "_overview", "_tag_statistics"):
        assert (
            fetch_value(conn, f"select count(*) from pgmind.{view} as v where v::text ~ 'ephemeral|Mine'")
            == 0
        )


def count_rows_read(conn, statement):
    query = (
        "select sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) from pg_stat_xact_user_tables"
        " where schemaname = 'pgmind'"
    )
    with conn.transaction():
        before = fetch_value(conn, query)
        conn.execute(statement)
        return fetch_value(conn, query) - before


def test_run_reads_no_row_of_an_idle_space(isolated):
    mind, conn = isolated
    mind.configure("infer_updates", False)
    row_counts = []
    for spaces in (range(1), range(1, 40)):
        for number in spaces:
            mind.store("The kite is red", "test", space=f"customer/{number}")
        mind.maintain()
        idle_count = count_rows_read(conn, "select pgmind.maintain()")
        mind.store("The ferry leaves at noon", "test", space=f"new/{len(spaces)}")
        row_counts.append((idle_count, count_rows_read(conn, "select pgmind.maintain()")))
    assert row_counts[1] == pytest.approx(row_counts[0], abs=20)


def test_run_in_one_space_reads_no_row_of_another_due_space(isolated):
    mind, conn = isolated
    row_counts = []
    for spaces in (range(1), range(1, 40)):
        for number in spaces:
            mind.store("The kite is red", "test", space=f"customer/{number}")
        row_counts.append(count_rows_read(conn, f"select pgmind.maintain('customer/{spaces[0]}')"))
    assert row_counts[1] == pytest.approx(row_counts[0], abs=20)


def test_write_that_commits_after_a_run_makes_its_space_due(isolated):
    mind, conn = isolated
    mind.store("The kite is red", "test")
    with conn.transaction():
        conn.execute("select pgmind.store('The ferry leaves at noon', 'test')")
        mind.maintain()
        assert mind.sql("select space from pgmind.due_spaces()") == []
    assert mind.sql("select space from pgmind.due_spaces()") == [{"space": "default"}]


def test_database_wide_setting_makes_idle_spaces_due(isolated):
    mind, conn = isolated
    mind.store("The kite is red", "test")
    mind.maintain()
    conn.execute("select pgmind.configure('dormant_below', '0.5')")
    assert "decay" in list_task_names(mind.maintain())
