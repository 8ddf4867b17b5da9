"""Backups restore every row, into a new home or another server, or change nothing."""

import json
import shutil
import zipfile

import psycopg
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.json import Jsonb

import pgmind
from pgmind import cli
from pgmind.install import backup, schema
from pgmind.install.restore import restore_backup
from tests.conftest import unique
from tests.support.deploying import read_catalog, read_rows, run_pooler, run_query
from tests.support.sample_database import (
    CAT,
    populate_database,
    read_public_state,
    recall_queries,
    store_new_memory,
)


def run_command(*arguments, exit_code=0, **environment):
    result = CliRunner().invoke(cli.main, list(map(str, arguments)), env=environment)
    assert result.exit_code == exit_code, result.output
    return result.output


def assert_same_recall(actual, expected):
    assert expected[0][0][0] == CAT
    for actual_hits, expected_hits in zip(actual, expected, strict=True):
        assert [content for content, _ in actual_hits] == [content for content, _ in expected_hits]
        assert dict(actual_hits) == pytest.approx(dict(expected_hits), abs=1e-4)


def rewrite_archive(source_path, target_path, member_name, transform):
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(target_path, "w") as target:
        for name in source.namelist():
            target.writestr(name, transform(source.read(name)) if name == member_name else source.read(name))


@pytest.fixture(scope="module")
def source(server, tmp_path_factory):
    """A populated database without PL/Python: its DSN, its agents' keys and the path of its backup."""
    dsn, path = server.create_database("source"), tmp_path_factory.mktemp("backup") / "pgmind.zip"
    server.run_script(dsn, schema.build_install_script())
    keys = populate_database(dsn)
    assert "in 2 spaces" in run_command("backup", "create", path, "--dsn", dsn)
    return dsn, keys, path


@pytest.mark.parametrize("route", ["psql", "extension"])
def test_restore_replaces_every_row_of_an_empty_install(create_database, source, route):
    dsn, keys, path = source
    target = create_database(route)
    run_query(target, "select pgmind.register_model('tiny', 3), pgmind.register_agent('ann')")
    run_command("backup", "restore", path, "--dsn", target)
    assert read_rows(target) | {"sequences": None} == read_rows(dsn) | {"sequences": None}
    assert read_catalog(target) ^ read_catalog(dsn) == set()
    assert read_public_state(target, keys) == read_public_state(dsn, keys)
    assert_same_recall(recall_queries(target), recall_queries(dsn))
    assert store_new_memory(target) > run_query(dsn, "select max(id) from pgmind.memories")[0][0]
    assert run_query(target, "select * from pgmind.check()") == []


def test_backup_and_restore_need_no_superuser_and_work_through_a_pooler(create_database, source, tmp_path):
    dsn, keys, path = source
    target, role = create_database(), unique("app")
    run_query(
        target,
        f"create role {role} login; grant create on database {conninfo_to_dict(target)['dbname']} to {role}",
    )
    run_query(target, f"create schema x; create extension vector schema x; grant usage on schema x to {role}")
    with run_pooler(make_conninfo(target, user=role), reset_always=True) as pooled:
        restore_backup(pooled, path)
        assert backup.create_backup(pooled, tmp_path / "again.zip").space_count == 2
    assert read_public_state(target, keys) == read_public_state(dsn, keys)
    assert_same_recall(recall_queries(target), recall_queries(dsn))


def test_new_home_recalls_the_same_after_a_restore_or_a_copy(use_home, tmp_path):
    old_home = use_home("old")
    pgmind.connect().close()
    keys = populate_database(old_home.dsn)
    state, hits = read_public_state(old_home.dsn, keys), recall_queries(old_home.dsn)
    run_command("backup", "create", tmp_path / "home.zip")
    run_command("stop")
    shutil.copytree(old_home.home, tmp_path / "copied")

    for name in ("restored", "copied"):
        home = use_home(name)
        if name == "restored":
            run_command("backup", "restore", tmp_path / "home.zip")
        with pgmind.connect() as mind:
            assert mind.model().in_database
        assert read_public_state(home.dsn, keys) == state
        assert_same_recall(recall_queries(home.dsn), hits)


def test_backup_reads_one_snapshot(create_database, tmp_path, monkeypatch):
    dsn, target = create_database("psql"), create_database("psql")
    write_table = backup._write_table

    def write_table_after_a_store(conn, archive, table, columns):
        run_query(dsn, f"select pgmind.store('Stored before {table} was read', 'test', '{table}')")
        write_table(conn, archive, table, columns)

    store_new_memory(dsn)
    monkeypatch.setattr(backup, "_write_table", write_table_after_a_store)
    backup.create_backup(dsn, tmp_path / "file")
    restore_backup(target, tmp_path / "file")
    assert run_query(target, "select count(*) from pgmind.memories") == [(1,)]
    assert run_query(target, "select * from pgmind.check()") == []


def test_backup_covers_tables_and_sequences_that_it_does_not_name(create_database, tmp_path):
    dsn, target = create_database("psql"), create_database("psql")
    for each in (dsn, target):
        run_query(
            each,
            "create table pgmind._z (id serial primary key, twice int generated always as (2 * id) stored)",
        )
        run_query(each, "create table pgmind._a (id int references pgmind._z)")
    run_query(dsn, "insert into pgmind._z default values; insert into pgmind._a values (1)")
    backup.create_backup(dsn, tmp_path / "file")
    restore_backup(target, tmp_path / "file")
    assert run_query(target, "table pgmind._a") == [(1,)]
    assert run_query(target, "insert into pgmind._z default values returning *") == [(2, 4)]


def test_backup_is_private_and_a_failed_one_keeps_the_old_file(create_database, source, tmp_path):
    dsn, keys, _ = source
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(0o644)
    with pytest.raises(pgmind.NotInstalled):
        backup.create_backup(create_database(), path)
    assert "not an admin" in run_command(
        "backup", "create", path, "--dsn", dsn, exit_code=1, PGMIND_KEY=keys["ann"]
    )
    assert "existing directory" in run_command(
        "backup", "create", tmp_path / "a/b", "--dsn", dsn, exit_code=1
    )
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    backup.create_backup(dsn, path)
    assert (list(tmp_path.iterdir()), path.stat().st_mode & 0o777) == ([path], 0o600)


def test_restore_refuses_memories_even_those_of_an_open_transaction(create_database, source):
    target = create_database("psql")
    with psycopg.connect(target) as writer:
        writer.execute("select pgmind.store('Not committed yet', 'test')")
        with pytest.raises(pgmind.Error, match="lock timeout"):
            restore_backup(make_conninfo(target, options="-c lock_timeout=100"), source[2])
    with pytest.raises(pgmind.InvalidInput, match="holds memories"):
        restore_backup(target, source[2])
    assert run_query(target, "select content from pgmind.memories") == [("Not committed yet",)]


def test_invalid_backup_changes_nothing(create_database, source, tmp_path):
    target, path = create_database("psql"), tmp_path / "file"
    run_query(target, "select pgmind.register_agent('kept')")
    original, content = read_rows(target), source[2].read_bytes()
    with zipfile.ZipFile(source[2]) as archive:
        offset = archive.getinfo(backup.get_member_name("_vector")).header_offset + 1000

    def assert_refused(message):
        with pytest.raises(pgmind.Error, match=message):
            restore_backup(target, path)
        assert read_rows(target) == original

    for invalid in (
        b'{"type": "pgmind"}\n',
        content[:-200],
        content[:offset] + b"\0" * 8 + content[offset + 8 :],
    ):
        path.write_bytes(invalid)
        assert_refused("damaged, or is not a pgmind backup")
    rewrite_archive(source[2], path, backup.get_member_name("_memory"), lambda data: data[:19] + data[-2:])
    assert_refused("foreign key")
    newer = {"schema_version": "99.0.0"}
    rewrite_archive(source[2], path, backup.MANIFEST_NAME, lambda data: json.dumps(json.loads(data) | newer))
    assert_refused("Upgrade the client to pgmind 99.0.0")


TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=30)


@settings(max_examples=4)
@given(st.lists(st.tuples(TEXT, st.dictionaries(TEXT, TEXT | st.integers()), st.floats(0, 1)), min_size=5))
def test_any_text_metadata_and_importance_round_trips(create_database, tmp_path, memories):
    dsn, target = create_database("psql"), create_database()
    with psycopg.connect(dsn) as conn:
        for text, metadata, importance in memories:
            conn.execute(
                "select pgmind.store(%s, 'test', metadata => %s, importance => %s)",
                [f"Note {text}", Jsonb(metadata), importance],
            )
    # Settings that change a value's text form must not change the backup.
    options = "-c extra_float_digits=-10 -c datestyle=SQL,DMY -c timezone=Asia/Tokyo"
    backup.create_backup(make_conninfo(dsn, options=options), tmp_path / "file")
    restore_backup(target, tmp_path / "file")
    for query in ("table pgmind._memory order by id", "table pgmind._audit order by id"):
        assert run_query(target, query) == run_query(dsn, query)
