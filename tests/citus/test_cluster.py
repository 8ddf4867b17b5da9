"""pgmind.distribute, on the cluster whose coordinator PGMIND_TEST_CITUS_DSN names."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from benchmarks.performance import citus
from psycopg.types.json import Jsonb

import pgmind
from pgmind import errors
from pgmind.install import pg_search, schema
from tests.support.deploying import run_query

SPACES = [f"it's 100% {n}" for n in range(12)]


@pytest.fixture(scope="module")
def cluster(coordinator_dsn):
    with citus.create_cluster(coordinator_dsn) as cluster:
        with pgmind.connect(cluster.dsn, space="early") as mind:
            mind.store("The cat is called Tom", "chat")
        with psycopg.connect(cluster.dsn) as conn:
            conn.execute("select pgmind.distribute(4)")
        yield cluster


@pytest.fixture(scope="module")
def conn(cluster):
    with psycopg.connect(cluster.dsn, autocommit=True) as conn:
        yield conn


@pytest.fixture
def client(conn, space):
    with pgmind.connect(conn, space=space) as mind:
        yield mind


def list_contents(rows):
    return sorted(row.content for row in rows)


def test_distribute_needs_the_citus_extension(coordinator_dsn):
    with citus.create_database(coordinator_dsn, f"pgmind_{uuid.uuid4().hex[:12]}") as dsn:
        run_query(dsn, schema.build_install_script())
        with pytest.raises(psycopg.Error, match="has no Citus"):
            run_query(dsn, "select pgmind.distribute()")


def test_earlier_memories_are_kept_and_a_second_call_changes_nothing(conn, client):
    conn.execute("select pgmind.distribute(), pgmind.distribute(4)")
    with pytest.raises(psycopg.Error, match="already distributed in 4 shards, not 8"):
        conn.execute("select pgmind.distribute(8)")
    assert list_contents(client.recall("what is the cat's name?", space="early")) == ["The cat is called Tom"]
    assert client.store("The cat is called Tom", "chat", space="early").action == "reinforced"


def test_a_store_and_a_recall_go_to_one_worker(cluster, space):
    with psycopg.connect(cluster.dsn) as conn:
        sent = []
        conn.add_notice_handler(lambda notice: sent.append((notice.message_primary, notice.message_detail)))
        conn.execute("set citus.log_remote_commands = on")
        conn.execute("select pgmind.store('Builds run on Buildkite', 'chat', %s)", [space])
        assert conn.execute("select from pgmind.recall('Buildkite', %s)", [space]).rowcount == 1
        assert len({detail.split()[2] for message, detail in sent if message.startswith("issuing")}) == 1
        assert sum("pgmind_shard_" in message for message, _ in sent) == 2


def test_a_transaction_spans_workers(conn, client):
    with conn.transaction(force_rollback=True):
        for space in SPACES:
            key = client.register_agent("ann", space=space)
            client.store("Never committed", "chat", space=space)
        conn.execute("select pgmind.login(%s)", [key])
        conn.execute("select pgmind.store('Hers', 'chat')")
        assert conn.execute("select author from pgmind.memories where content = 'Hers'").fetchall() == [
            ("ann",)
        ]
    assert conn.execute("select from pgmind.memories where space = any(%s)", [SPACES]).rowcount == 0


def test_keys_and_visibility_are_enforced(conn, client, space):
    keys = [client.register_agent(name) for name in ("ann", "bob")]
    ann, bob = (client.using(key=key) for key in keys)
    secret = ann.store("The vault code is 1234", "chat", visibility="private")
    assert list_contents(ann.recall("vault code")) == ["The vault code is 1234"]
    assert bob.recall("vault code") == bob.recent() == []
    assert bob.forget(secret.id) == 0
    with pytest.raises(errors.PermissionDenied):
        bob.recall("cat", space="early")
    with conn.transaction():
        conn.execute("select pgmind.login(%s)", [keys[1]])
        assert (
            conn.execute("select from pgmind.memories union all select from pgmind.audit_log").rowcount == 0
        )
        assert conn.execute("select name from pgmind.agents").fetchall() == [("bob",)]
        assert conn.execute("select pgmind.status() -> 'memories'").fetchone() == (0,)
    client.revoke_agent("ann")
    with pytest.raises(errors.Error, match="revoked"):
        ann.recent()


def test_an_agents_role_needs_a_key_and_is_named_in_the_log(conn, client, space):
    key, role = client.register_agent("ann"), f"pgmind_test_{uuid.uuid4().hex[:12]}"
    with conn.transaction(force_rollback=True):
        conn.execute(f"create role {role} in role pgmind_agent; set local role {role}")
        assert conn.execute("select from pgmind.memories").rowcount == 0
        with pytest.raises(psycopg.Error, match="no valid key"), conn.transaction():
            conn.execute("select pgmind.recall('cat', 'early')")
        conn.execute("select pgmind.login(%s)", [key])
        conn.execute("select pgmind.store('A fact', 'chat')")
        assert conn.execute("select content from pgmind.memories").fetchall() == [("A fact",)]
        conn.execute("reset role; set local pgmind.key = ''")
        log = "select database_role, agent from pgmind.audit_log where space = %s and action = 'stored'"
        assert conn.execute(log, [space]).fetchall() == [(role, "ann")]


def test_maintain_applies_the_recall_log(conn, client):
    stored = client.store("Builds run on Buildkite", "chat")
    client.recall("where do builds run?")
    with pgmind.connect(conn) as everywhere:
        assert [task for task in everywhere.maintain() if "error" in task.detail] == []
    assert client.get(stored.id).recalls == 1
    assert conn.execute("select * from pgmind.due_spaces()").fetchall() == []


def test_forget_space_empties_one_space(client, space):
    client.store("A fact", "chat")
    assert client.forget_space(space) == 1
    assert client.recent() == []
    assert client.recent(space="early") != []


def test_the_sessions_space_is_the_default(conn, client, space):
    with conn.transaction():
        conn.execute("select set_config('pgmind.space', %s, true)", [space])
        conn.execute("select pgmind.store('A fact', 'chat')")
        assert conn.execute("select content from pgmind.recall('fact')").fetchall() == [("A fact",)]
    assert list_contents(client.recent()) == ["A fact"]
    assert client.recent(space="default") == []


def test_an_import_registers_agents(conn, client, space):
    client.using(key=client.register_agent("ann")).store("Hers alone", "chat", visibility="private")
    records = [record for (record,) in conn.execute("select * from pgmind.export(%s)", [space])]
    records.insert(1, {"type": "agent", "id": "x", "name": "odd", "can_read": "perhaps"})
    copy = f"{space} again"
    for action in ("new", "known"):
        outcomes = conn.execute("select action from pgmind.import(%s, %s)", [Jsonb(records), copy])
        assert outcomes.fetchall() == [("rejected",), (action,)]
    assert conn.execute("select name from pgmind.agents where space = %s", [copy]).fetchall() == [("ann",)]
    (key,) = conn.execute("select pgmind.rotate_key('ann', %s)", [copy]).fetchone()
    assert list_contents(client.using(key=key).recent(space=copy)) == ["Hers alone"]


def test_a_change_of_language_waits_for_writers(cluster, conn, space):
    with psycopg.connect(cluster.dsn) as writer:
        writer.execute("select pgmind.store('Les chevaux galopent', 'chat', %s)", [space])
        with pytest.raises(psycopg.errors.LockNotAvailable), conn.transaction():
            conn.execute("set local lock_timeout = '100ms'; select pgmind.configure('language', 'french')")


def test_pausing_writers_needs_read_committed(conn):
    with pytest.raises(psycopg.Error, match="READ COMMITTED"), conn.transaction():
        conn.execute("set transaction isolation level repeatable read")
        conn.execute("select pgmind.configure('language', 'french')")


def test_a_key_reads_only_the_shared_memories_of_its_read_spaces(conn, client):
    client.store("Private to admins", "chat", space="early", visibility="private")
    (key,) = conn.execute(
        "select pgmind.register_agent('guest', 'other', read_spaces => '{early}')"
    ).fetchone()
    guest = client.using(key=key)
    assert list_contents(guest.recent(space="early")) == ["The cat is called Tom"]
    with pytest.raises(errors.PermissionDenied):
        guest.store("Not allowed", "chat", space="early")


def test_recall_of_several_spaces_matches_a_single_server(conn, bare_dsn):
    spaces = [f"several {n}" for n in range(4)]
    results = []
    with psycopg.connect(bare_dsn, autocommit=True) as single_server:
        for connection in (conn, single_server):
            with pgmind.connect(connection) as mind:
                for n, space in enumerate(spaces):
                    mind.store("Builds run on Buildkite" + " daily" * n, "chat", space=space)
            arguments = ["Buildkite builds", spaces, str([1] * 384)]
            recall = "select space, content from pgmind.recall(%s, top_k => 9, spaces => %s, embedding => %s)"
            results.append(connection.execute(recall, arguments).fetchall())
    assert len(results[0]) == len(spaces)
    assert results[0] == results[1]


def test_every_function_that_needs_no_arguments_runs(conn, client, space):
    client.store("Builds run on Buildkite", "chat", tags=["ci"])
    names = conn.execute(
        "select proname from pg_proc where pronamespace = 'pgmind'::regnamespace and prosecdef"
        " and pronargs = pronargdefaults and proname !~ '^reembed_' order by 1"
    ).fetchall()
    failures = {}
    for (name,) in names:
        try:
            with conn.transaction():
                conn.execute("select set_config('pgmind.space', %s, true)", [space])
                conn.execute(f"select * from pgmind.{name}()")
        except psycopg.Error as error:
            if error.sqlstate != "PM001":  # such as forget_matching without a filter
                failures[name] = error.diag.message_primary
    assert len(names) > 15
    assert failures == {}


def test_the_pg_search_index_is_refused(cluster):
    with pytest.raises(errors.InvalidInput, match="distributed"):
        pg_search.turn_on(cluster.dsn)


def test_a_worker_joins_and_nothing_is_lost(cluster, conn, client):
    stored = {space: [] for space in SPACES[:6]}

    def store_in_each_space():
        for space, ids in stored.items():
            ids.append(client.store(f"Turn {len(ids)}", "chat", space=space, thread="t").id)

    store_in_each_space()
    with ThreadPoolExecutor(1) as pool:
        moved = pool.submit(cluster.add_spare_worker)
        while not moved.done():
            store_in_each_space()
    assert moved.result() > 0
    store_in_each_space()

    # Back to workers whose ranges of ids are lower.
    conn.execute("select citus_drain_node(%s, %s, 'block_writes')", cluster.spare)
    store_in_each_space()
    for space, ids in stored.items():
        kept = conn.execute("select id from pgmind.memories where space = %s order by id", [space])
        assert [id for (id,) in kept] == ids
        assert max(ids) < 10**13
    assert conn.execute("select * from pgmind.check()").fetchall() == []
