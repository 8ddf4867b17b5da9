"""One distributed database, in test order: the oldest release, a layer, a model, the next release."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
from benchmarks.performance import citus
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import pgmind
from pgmind import reembed
from pgmind.embedding import models
from pgmind.install import build, installer, schema
from pgmind.install.backup import create_backup
from pgmind.install.restore import restore_backup
from pgmind.server import Server
from tests.sql.test_reembed import FACTS, NARROW, WIDTH, Steps
from tests.support.deploying import CAT, read_catalog, read_rows, run_query

SPACES = ["default", "a", "b", "c"]
VECTORS = "select space, memory_id, embedding::text from pgmind._vector order by 1, 2, part"
SHARD_CODE = (
    "select oid::regprocedure::text, prosrc from pg_proc where pronamespace::regnamespace::text ~ '^pgmind_'"
)
RELEASED_QUERIES = [
    "select space, id, content, visibility, author, state from pgmind.memories order by 1, 2",
    "select space, name, can_read, can_write, created_at from pgmind.agents order by 1, 2",
    "select space, id, database_role, agent, action, memory_id from pgmind.audit_log order by 1, 2",
    VECTORS,
    "table mine",
]
NOTED_TABLE = """create table pgmind._noted (
    space text collate "C", memory_id bigint, primary key (space, memory_id),
    foreign key (space, memory_id) references pgmind._memory on delete cascade
);"""


@pytest.fixture(scope="module")
def released(coordinator_dsn):
    """A cluster that the oldest release distributed, with its dump and its rows."""
    with citus.create_cluster(coordinator_dsn, install=lambda dsn: None) as cluster:  # Citus comes first
        dsn = cluster.dsn
        run_query(dsn, schema.build_install_script(version="0.1.0"))
        run_query(dsn, "select pgmind.distribute(2)")
        ((key,),) = run_query(dsn, "select pgmind.register_agent('eve', 'early')")
        store = f"pgmind.store('Early', 'test', 'early', visibility => 'private', embedding => '{[1] * 384}')"
        run_query(dsn, f"select pgmind.login('{key}'); select {store}")
        run_query(dsn, "select pgmind.recall('Early', 'early')")
        run_query(dsn, "create view mine as select content from pgmind.memories where space = 'early'")
        yield SimpleNamespace(cluster=cluster, key=key, dump=create_dump(dsn), rows=read_released_rows(dsn))


@pytest.fixture(scope="module")
def cluster(released):
    dsn = released.cluster.dsn
    installer.upgrade(dsn)
    assert read_released_rows(dsn) == released.rows
    with pgmind.connect(dsn) as mind:
        for space in SPACES:
            mind.store_many([{"content": fact, "source": "test"} for fact in FACTS], space=space)
    has_rows = "select result <> '0' from run_command_on_shards('pgmind._memory', 'select count(*) from %s')"
    assert run_query(dsn, has_rows) == [(True,), (True,)]
    return released.cluster


def read_released_rows(dsn):
    return [run_query(dsn, query) for query in RELEASED_QUERIES]


def read_node_catalogs(cluster):
    return [read_catalog(dsn) | set(run_query(dsn, SHARD_CODE)) for dsn in (cluster.dsn, *cluster.workers)]


def read_tables(dsn):
    tables = read_rows(dsn)
    del tables["sequences"]
    tables.pop("pgmind._id_shift", None)
    # public_names has distribute only where the server has Citus.
    return tables | {
        "pgmind._install": run_query(dsn, "select version, layers, settings from pgmind._install")
    }


def call_in_shard(dsn, space, call):
    """Calls a private function on the worker of `space`. In `call`, {shard} is the shard's schema."""
    ((shard,),) = run_query(dsn, f"select get_shard_id_for_distribution_column('pgmind._space', '{space}')")
    with psycopg.connect(dsn) as conn:
        arguments = [space, call.format(shard=f"pgmind_shard_{shard}")]
        (query,) = conn.execute(
            "select pgmind._build_routed_query(%s, false, %s, 'f.*')", arguments
        ).fetchone()
        return conn.execute(query).fetchall()


def create_dump(dsn):
    return subprocess.check_output([Server().bin / "pg_dump", "-Fc", dsn])


def restore_dump(dump, dsn):
    """Returns pg_restore's errors."""
    process = subprocess.run([Server().bin / "pg_restore", "-d", dsn], input=dump, capture_output=True)
    return [line for line in process.stderr.decode().splitlines() if "error:" in line]


def assert_ids_rise(dsn, content, space="a"):
    ((last_id,),) = run_query(dsn, f"select max(id) from pgmind._audit where space = '{space}'")
    with pgmind.connect(dsn, space=space) as mind:
        stored = mind.store(content, "test")
        assert last_id < stored.id < 2**53
        assert mind.recall(content, top_k=1)[0].id == stored.id
        audit_ids = run_query(
            dsn, f"select id from pgmind._audit where space = '{space}' and subject_id = {stored.id}"
        )
        assert min(audit_ids)[0] > last_id
        assert run_query(dsn, "select * from pgmind.check()") == []
        mind.forget(stored.id)


def test_the_oldest_release_upgrades_in_place_and_from_its_dump(released, cluster, empty_dsn):
    target = "select attstattarget from pg_attribute where attrelid = '%s'::regclass and attname = 'content'"
    targets = f"select result from run_command_on_shards('pgmind._memory', $${target}$$)"
    assert run_query(cluster.dsn, targets) == [("0",), ("0",)]  # no sample of users' text outlasts forget

    restore_dump(released.dump, empty_dsn)
    installer.upgrade(empty_dsn)
    assert read_released_rows(empty_dsn) == released.rows
    for dsn in (cluster.dsn, empty_dsn):
        with pgmind.connect(dsn, key=released.key) as eve:
            assert [hit.content for hit in eve.recall("Early")] == ["Early"]
        assert_ids_rise(dsn, "A later memory", space="early")


def test_adding_a_layer_keeps_user_views_and_grants(cluster):
    with pgmind.connect(cluster.dsn) as mind:
        key = mind.register_agent("ann")
        mind.using(key=key).store(CAT, "test", visibility="private")
    run_query(cluster.dsn, "grant execute on function pgmind.recall to pg_monitor")
    vectors = run_query(cluster.dsn, VECTORS)

    if not installer.install(cluster.dsn, location=os.environ.get("PGMIND_TEST_CITUS_MODEL")).in_database:
        installer.upgrade(cluster.dsn, reapply=True)  # these nodes can't run the model
    else:
        ask = "select content from pgmind.recall('a puss', 'b', top_k => 1)"
        assert run_query(cluster.dsn, ask) == [(FACTS[3],)]

    assert run_query(cluster.dsn, VECTORS) == vectors
    assert run_query(cluster.dsn, "table mine") == [("Early",)]
    rights = "select has_function_privilege('pg_monitor', 'pgmind.recall'::regproc, 'execute')"
    assert run_query(cluster.dsn, rights) == [(True,)]
    with pgmind.connect(cluster.dsn, key=key) as ann:
        assert ann.recall("the sofa", top_k=1)[0].content == CAT


def test_a_dump_restores_on_a_server_without_citus(cluster, empty_dsn, fresh_dsn):
    assert all('extension "citus"' in error for error in restore_dump(create_dump(cluster.dsn), empty_dsn))
    for call in ("status()", "recall('cat')", "store('Early', 'test')", "check()", "maintain()", "memories"):
        with pytest.raises(psycopg.Error, match="pgmind upgrade --reapply"):
            run_query(empty_dsn, f"select * from pgmind.{call}")
    with pytest.raises(pgmind.VersionMismatch, match="pgmind upgrade --reapply"):
        installer.install(empty_dsn)

    installer.upgrade(empty_dsn, reapply=True)
    assert read_tables(empty_dsn) == read_tables(cluster.dsn)
    run_query(empty_dsn, "revoke execute on function pgmind.recall from pg_monitor")
    # Citus can't rename a constraint, so a not-null constraint may keep its column's old name.
    assert [
        row for row in read_catalog(empty_dsn) ^ read_catalog(fresh_dsn) if "_not_null" not in row[0]
    ] == []
    assert run_query(empty_dsn, SHARD_CODE) == []
    assert run_query(empty_dsn, "table mine") == [("Early",)]
    assert_ids_rise(empty_dsn, "The ferry leaves at noon")


def test_a_backup_restores_on_a_single_server(cluster, empty_dsn, tmp_path):
    create_backup(cluster.dsn, tmp_path / "backup.zip")
    restore_backup(empty_dsn, tmp_path / "backup.zip")
    for query in RELEASED_QUERIES[:-1]:
        assert run_query(empty_dsn, query) == run_query(cluster.dsn, query)
    assert_ids_rise(empty_dsn, "The ferry leaves at noon")


def test_a_restored_dump_is_distributed_again(cluster):
    with ExitStack() as cleanup:
        name = conninfo_to_dict(cluster.dsn)["dbname"] + "_restored"
        servers = [make_conninfo(dsn, dbname="postgres") for dsn in (cluster.dsn, *cluster.workers)]
        dsn, *workers = (cleanup.enter_context(citus.create_database(server, name)) for server in servers)
        assert restore_dump(create_dump(cluster.dsn), dsn) == []
        with pytest.raises(psycopg.Error, match="pgmind upgrade --reapply"):
            run_query(dsn, "select pgmind.distribute()")
        installer.upgrade(dsn, reapply=True)
        assert read_tables(dsn) == read_tables(cluster.dsn)
        assert_ids_rise(dsn, "The ferry leaves at noon")

        for worker in workers:
            run_query(worker, "create extension citus")
        for group, host, port in run_query(
            cluster.dsn, "select groupid, nodename, nodeport from pg_dist_node order by 1"
        ):
            run_query(
                dsn, f"select {'citus_add_node' if group else 'citus_set_coordinator_host'}('{host}', {port})"
            )
        before = read_tables(dsn)
        run_query(dsn, "select pgmind.distribute(3)")
        assert read_tables(dsn) == before
        run_query(dsn, "select pgmind.register_agent('bob', space => 'a')")
        assert_ids_rise(dsn, "Invoices go out on Mondays")
        assert run_query(dsn, "select max(id) < 1e12 and count(distinct id) = 3 from pgmind._agent") == [
            (True,)
        ]


def test_the_model_changes_while_recall_answers(cluster):
    dsn = cluster.dsn
    # Every space gets an HNSW index partition.
    run_query(dsn, "create or replace function pgmind._get_exact_scan_limit() returns int return 0")

    def count_indexed(space, width):
        stats = f"{{shard}}._get_corpus_statistics('{space}', null)"
        partition = f"{{shard}}._choose_index_partition({stats}, 0)"
        scan = f"_scan_hnsw({stats}, {partition}, '{[1] * width}'::halfvec, 100)"
        return len({id for id, _ in call_in_shard(dsn, space, scan)})

    with psycopg.connect(dsn, autocommit=True) as conn, pgmind.connect(dsn) as reader:
        steps = Steps(conn)
        steps.start()
        steps.supply(steps.embed_next_batch("a"), "a")
        assert not steps.fetch_value("pgmind.reembed_switch()")
        for space in ("early", *SPACES):
            steps.supply(steps.embed_next_batch(space), space)
        steps.mind.maintain()
        assert count_indexed("a", 384) == len(FACTS)

        with pgmind.connect(dsn) as writer, ThreadPoolExecutor() as pool:
            with conn.transaction():
                assert steps.fetch_value("pgmind.reembed_switch()")
                writing = pool.submit(writer.store, "Too late", "chat", space="new")
                for space in ("a", "b", "c"):
                    assert reader.recall("a kitten", top_k=1, space=space)[0].content == FACTS[3]
                waiting = "select 1 from citus_lock_waits"
                while not (writing.done() or run_query(dsn, waiting)):
                    pass
            with pytest.raises(pgmind.ModelMismatch, match="during this call"):
                writing.result()
        assert count_indexed("a", WIDTH) == len(FACTS)
        assert steps.recall_top_content("figures for the customer") == FACTS[2]

        for space in ("early", *SPACES):
            while steps.fetch_value("pgmind.reembed_clear(%s)", space):
                pass
        with psycopg.connect(dsn) as slow:
            slow.execute("select from pgmind.recall('cat', 'a', embedding => %s)", [str([1] * WIDTH)])
            assert not steps.fetch_value("pgmind.reembed_finish()")
        assert reembed.reembed(dsn) == reembed.Outcome(NARROW, WIDTH, False, 0)

        location = os.environ.get("PGMIND_TEST_CITUS_MODEL")
        assert reembed.reembed(dsn, models.DEFAULT, location=location).embedded == 4 * len(FACTS) + 2
        assert steps.list_model_ids() == [[3]] * 3
        assert steps.mind.check() == []
        assert steps.mind.recall("a kitten", top_k=1, space="c")[0].content == FACTS[3]


def test_a_snapshot_from_before_a_change_of_model_cannot_write(cluster):
    with psycopg.connect(cluster.dsn) as conn:
        conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        conn.execute("select from pgmind.recent('a')")
        run_query(cluster.dsn, "update pgmind._model set is_current = true")
        with pytest.raises(psycopg.errors.SerializationFailure):
            conn.execute("select pgmind.store('Late', 'test', 'a', embedding => %s)", [str([1] * 384)])


def test_the_next_release_distributes_its_new_tables_and_functions(cluster, tmp_path, empty_dsn):
    for directory in ("python", "sql", "migrations", "tools"):
        shutil.copytree(build.ROOT / directory, tmp_path / directory)

    def run_module(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "python")}
        return subprocess.check_output(
            [sys.executable, "-m", *arguments], cwd=tmp_path, env=environment, text=True
        )

    def edit_file(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    run_module("tools.release", "build")
    edit_file("python/pgmind/__init__.py", pgmind.__version__, "99.0.0")
    revision = (tmp_path / "migrations/versions/v0_1_0.py").read_text()
    (tmp_path / "migrations/versions/v99.py").write_text(
        revision.replace("0.1.0", "99.0.0").replace("= None", f"= '{pgmind.__version__}'")
    )
    (
        tmp_path / "sql/functions/note.sql"
    ).write_text("""\ncreate function pgmind.note(id bigint, space text default null) returns text
        language sql security definer set search_path = pg_catalog, pg_temp as $$
            insert into pgmind._noted values ((pgmind._authorize_caller(space, 'write')).space, id);
            select m.note from pgmind._memory as m where m.space = note.space and m.id = note.id;
        $$;
        comment on function pgmind.note is 'A new function.';""")
    (tmp_path / "sql/tables/9_noted.sql").write_text(NOTED_TABLE)
    (tmp_path / "sql/migrations/99.0.0.sql").write_text(f"""
        alter table pgmind._memory add column note text;
        update pgmind._memory set note = upper(content);
        create index _memory_note on pgmind._memory (space, id) where note is null;
        alter table pgmind._install add column note text;
        {NOTED_TABLE}
        create table pgmind._filled (space text collate "C" primary key);
        if to_regclass('pgmind._id_shift') is not null then
            perform create_distributed_table('pgmind._filled', 'space', colocate_with => 'pgmind._space');
        end if;
        insert into pgmind._filled select space from pgmind._space;
        perform 1 / 0;""")
    files = (
        "select result from run_command_on_shards('pgmind._vector', $$select pg_relation_filenode('%s')$$)"
    )
    nodes, vectors = (
        read_node_catalogs(cluster),
        (run_query(cluster.dsn, VECTORS), run_query(cluster.dsn, files)),
    )

    with pytest.raises(psycopg.errors.DivisionByZero):
        run_query(cluster.dsn, run_module("pgmind", "install", "--sql"))
    assert read_node_catalogs(cluster) == nodes

    edit_file("sql/migrations/99.0.0.sql", "perform 1 / 0;", "")
    restore_dump(create_dump(cluster.dsn), empty_dsn)
    run_module("pgmind", "upgrade", "--dsn", empty_dsn)
    assert FACTS[3] in run_module("pgmind", "recall", "kitten", "--space", "b", "--dsn", empty_dsn)

    run_module("pgmind", "upgrade", "--dsn", cluster.dsn)
    assert (run_query(cluster.dsn, VECTORS), run_query(cluster.dsn, files)) == vectors
    ((id,),) = run_query(cluster.dsn, "select id from pgmind.recent('early')")
    assert run_query(cluster.dsn, f"select pgmind.note({id}, 'early')") == [("EARLY",)]
    assert run_query(cluster.dsn, "table pgmind._noted") == [("early", id)]
    assert set(run_query(cluster.dsn, "table pgmind._filled")) == set(
        run_query(cluster.dsn, "select * from pgmind.spaces()")
    )
    ask = ("recall", "a kitten", "--space", "b", "--dsn", cluster.dsn)
    assert FACTS[3] in run_module("pgmind", *ask)
    assert run_query(cluster.dsn, "select * from pgmind.check()") == []


def test_uninstall_leaves_nothing_on_any_node(cluster):
    with pytest.raises(pgmind.InvalidInput, match="--drop-memories"):
        installer.uninstall(cluster.dsn)
    run_query(cluster.dsn, "create or replace view mine as select content from pgmind.memories")
    with pytest.raises(pgmind.InvalidInput, match=r"pgmind: [^;]*view mine(\n|$)"):
        installer.uninstall(cluster.dsn, drop_memories=True)
    run_query(cluster.dsn, "drop view mine")
    installer.uninstall(cluster.dsn, drop_memories=True)
    left = """
        select nspname from pg_namespace where nspname ~ 'pgmind'
        union all select logicalrelid::text from pg_dist_partition
        union all select shardid::text from pg_dist_placement
        union all select objid::text from pg_dist_object
        where classid not in ('pg_extension'::regclass, 'pg_authid'::regclass, 'pg_database'::regclass)
            and objid <> 'public'::regnamespace"""
    for dsn in (cluster.dsn, *cluster.workers):
        assert run_query(dsn, left) == []
