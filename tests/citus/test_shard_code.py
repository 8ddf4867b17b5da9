"""The generated shard code, without a cluster: it is plain SQL, so copies of the tables serve as a shard."""

import json
import re

import psycopg
import pytest

from pgmind.install import build, citus
from pgmind.install.sql_source import mask_prose

TABLES = """
    create table pgmind._note (space text, id bigint);
    create table pgmind._config (value text);
"""
ADMIN = {"can_read": True, "can_write": True, "is_admin": True}
EMBEDDING = str([1] * 384)


def define_function(signature, body, attributes=""):
    return f"create function pgmind.{signature}\nlanguage sql {attributes} as $${body}$$;\n"


def build_graph(*definitions):
    return citus.CallGraph([(TABLES + "".join(definitions), None)], "")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("select n from pgmind._note as n", "select n from pgmind_shard._note() as n"),
        ("select from a, pgmind._config", "select from a, pgmind_shard._config()"),
        ("select from pgmind._note for update", "select from pgmind._note_<<_note>> for update"),
        (
            "insert into pgmind._note (id) select 1 from pgmind._config",
            "insert into pgmind._note_<<_note>> (id) select 1 from pgmind_shard._config()",
        ),
        ("delete from pgmind._note", "delete from pgmind._note_<<_note>>"),
        ("select 'pgmind._note'::regclass", "select 'pgmind._note_<<_note>>'::regclass"),
        ("select 'pgmind._note_key_%s'", "select 'pgmind._note_key_%s_<<_note>>'"),
        ("select pgmind.count_notes()", "select pgmind_shard.count_notes()"),
        ("declare n pgmind._note; select null::pgmind._note", None),
        ("select 'Call pgmind.count_notes().' -- from pgmind._note", None),
    ],
)
def test_only_references_to_rows_are_redirected_to_the_shard(body, expected):
    graph = build_graph(
        define_function("count_notes() returns int", "select count(*) from pgmind._note"),
        define_function("_example() returns void", body),
    )
    (definition,) = graph.definitions["_example"]
    assert graph.build_shard_definition(definition, is_relayed=False).split("$copy$")[1] == (expected or body)


def test_relays_follow_from_parameters_and_writes():
    read, definer = "select from pgmind._note", "security definer"
    graph = build_graph(
        define_function("read_one(id int, space text) returns void", "select pgmind._inner($2)", definer),
        define_function("_inner(in_space text) returns void", read),
        define_function(
            "read_many(space text, spaces text[]) returns void", "select pgmind._step($1)", definer
        ),
        define_function("_step(in_space text) returns void", read),
        define_function(
            "reset(space text) returns void", "update pgmind._config; select pgmind._scan()", definer
        ),
        define_function("_scan() returns setof text", read),
    )
    assert graph.choose_relays().keys() == {"read_one", "read_many", "_step", "_scan"}


def test_calls_within_one_space_are_relayed_whole():
    relays = citus.read_call_graph().choose_relays()
    assert relays.keys() >= {"store_many", "recall", "get", "forget", "_maintain_space", "_check_space"}
    assert relays.keys().isdisjoint({"maintain", "list_maintenance_steps", "_get_maintenance_status"})


def test_renaming_a_function_that_the_layer_uses_fails_the_build(monkeypatch):
    read_source = build.read_source
    monkeypatch.setattr(build, "read_source", lambda path: read_source(path).replace("_has_hnsw", "_renamed"))
    with pytest.raises(citus.BuildError, match="uses _has_hnsw"):
        build.build_release_script("99.0.0")


def test_core_sql_does_not_use_citus():
    paths = {*build.list_files("*")} - {*build.list_files("optional/citus"), *build.list_files("dist")}
    pattern = re.compile("citus|_id_shift|pg_dist_|pgmind_cluster", re.IGNORECASE)
    assert [path.name for path in paths if pattern.search(mask_prose(path.read_text("utf-8")))] == []


def test_shard_code_draws_ids_only_through_the_layer():
    """A shard has no column defaults from sequences, and its sequences start at multiples of 2^48."""
    graph = citus.read_call_graph()
    pattern = re.compile(r"insert into pgmind\._audit\b|nextval\('(?!pgmind\._id'\))")
    offenders = {
        name
        for name in graph.list_worker_names(graph.choose_relays())
        for definition in graph.definitions.get(name, ())
        if pattern.search(definition.body)
    }
    assert offenders == {"_write_audit_log"}


def test_tables_can_be_distributed(db):
    """Moving a shard needs a row identity, and Citus enforces uniqueness only within a shard."""
    offenders = db.execute("""
        select t.relname from pg_class as t
        left join pg_attribute as a on a.attrelid = t.oid and a.attname = 'space'
        where t.relnamespace = 'pgmind'::regnamespace and t.relkind = 'r' and (
            t.relpersistence = 'p' and t.oid not in (select indrelid from pg_index where indisprimary)
            or t.oid in (select indrelid from pg_index where indisunique and a.attnum <> all(indkey))
            or a.attnum is not null and t.oid in (select tgrelid from pg_trigger where not tgisinternal)
        )""")
    assert offenders.fetchall() == []


@pytest.fixture
def shard(fresh_dsn):
    """A connection to a database whose schema pgmind_shard has the code for tables named TABLE_1."""
    with psycopg.connect(fresh_dsn, autocommit=True) as conn:
        conn.execute("create table pgmind._id_shift (space text primary key, node int, shift bigint)")
        tables = "select relname from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'r'"
        for (table,) in conn.execute(tables).fetchall():
            conn.execute(
                f"create table pgmind.{table}_1 (like pgmind.{table} including all excluding identity);"
                f"insert into pgmind.{table}_1 table pgmind.{table}"
            )
        conn.execute("set check_function_bodies = off")
        statement = build.execute_file(build.SQL / "optional/citus/functions/shards.sql")
        conn.execute(f"do $test$ begin {statement} end $test$")
        (template,) = conn.execute("select pgmind._build_shard_template()").fetchone()
        conn.execute(re.sub(r"<<_\w+>>", "1", template))
        yield conn


def test_shard_code_compiles_and_uses_only_the_shard_tables(shard):
    shard.execute("set check_function_bodies = on")
    functions = (
        "select pg_get_functiondef(oid) from pg_proc where pronamespace = 'pgmind_shard'::regnamespace"
    )
    for (definition,) in shard.execute(functions).fetchall():
        shard.execute(definition)

    with shard.transaction():
        settings = [f"pgmind.caller={json.dumps(ADMIN)}", "pgmind.calling_role=ann", "pgmind.space=s"]
        shard.execute("select pgmind_shard._apply_settings(%s)", [[*settings, "pgmind.key=relayed"]])

        def store(content, **fields):
            items = json.dumps([{"content": content, "source": "test", "embedding": EMBEDDING, **fields}])
            return shard.execute("select id, action from pgmind_shard.store_many(%s)", [items]).fetchone()

        old_id, _ = store("Builds run on Jenkins", tags=["ci"])
        assert store("Builds run on Jenkins", tags=["ci"]) == (old_id, "reinforced")
        new_id, action = store("Builds run on Buildkite", supersedes=[old_id])
        assert action == "replaced"
        store("The cat is called Tom", thread="pets")
        recall = "select id from pgmind_shard.recall('Buildkite builds', top_k => 1, embedding => %s)"
        assert shard.execute(recall, [EMBEDDING]).fetchall() == [(new_id,)]
        assert shard.execute("select from pgmind_shard.history(%s)", [new_id]).rowcount == 2
        assert shard.execute("select from pgmind_shard.memories('s')").rowcount == 3
        assert shard.execute("select from pgmind_shard.export()").rowcount > 3
        assert shard.execute("select pgmind_shard.forget(%s)", [new_id]).fetchone() == (2,)
        assert shard.execute("select * from pgmind_shard._check_space('s', false)").fetchall() == []
        assert shard.execute("select distinct database_role from pgmind._audit_1").fetchall() == [("ann",)]

        accessed = shard.execute(
            "select relname from pg_locks join pg_class as c on c.oid = relation"
            " where pid = pg_backend_pid() and relnamespace = 'pgmind'::regnamespace and relkind = 'r'"
        )
        assert {name[-2:] for (name,) in accessed} == {"_1"}
